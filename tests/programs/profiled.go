// Writes Go's own profiles of some work, as `cpu` and `heap`.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte
var sink = 1.0

func inlined(x float64) float64 { return x*0.5 + 1 }

//go:noinline
func work(depth int) {
	if depth > 0 {
		work(depth - 1)
	}
	for i := 0; i < 1000000; i++ {
		sink = inlined(sink)
	}
	kept = append(kept, make([]byte, 1<<18))
}

func main() {
	cpu, _ := os.Create("cpu")
	pprof.StartCPUProfile(cpu)
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 3e8; syscall.Getrusage(syscall.RUSAGE_SELF, &usage) {
		work(3)
	}
	pprof.StopCPUProfile()
	runtime.GC()
	heap, _ := os.Create("heap")
	pprof.WriteHeapProfile(heap)
}
