// Uses goroutines, the collector and a fault that the runtime handles, and prints what they gave.
package main

import (
	"fmt"
	"os"
)

func main() {
	sums := make(chan int)
	for worker := 0; worker < 8; worker++ {
		go func() {
			sum := 0
			for size := 0; size < 3000; size++ {
				sum += len(make([]int, size*10))
			}
			sums <- sum
		}()
	}
	for worker := 0; worker < 8; worker++ {
		fmt.Println(<-sums)
	}
	defer func() {
		fmt.Println(recover() != nil)
		os.Exit(4)
	}()
	var absent *int
	fmt.Println(*absent)
}
