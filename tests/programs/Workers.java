import java.nio.file.*;
import java.util.stream.IntStream;

/** Uses threads, the collector, a fault that the runtime handles, files and a child, and prints what they gave. */
public class Workers {
    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(0, 3000).parallel().mapToLong(size -> new long[size * 10].length).sum());
        try {
            System.out.println(System.getProperty("absent").length());
        } catch (NullPointerException expected) {
            System.out.println("caught");
        }
        Path path = Files.write(Paths.get("java.txt"), new byte[4000]);
        System.out.println(Files.size(path) + " " + Files.readAllBytes(path).length);
        Process child = new ProcessBuilder("cksum", "java.txt").start();
        System.out.println(new String(child.getInputStream().readAllBytes()) + child.waitFor());
        System.exit(4);
    }
}
