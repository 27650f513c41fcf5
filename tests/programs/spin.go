// A Go program has its unwind tables in .debug_frame. The leaf keeps no frame pointer.
package main

import "time"

var sink int

//go:noinline
func leaf() {
	for i := 0; i < 100000; i++ {
		sink += i
	}
}

//go:noinline
func middle() {
	for start := time.Now(); time.Since(start) < time.Second/2; {
		leaf()
	}
}

func main() { middle() }
