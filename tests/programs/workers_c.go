// Calls the C library from many goroutines, while Go's runtime has the signals and their stacks.
package main

/*
#include <stdio.h>
#include <stdlib.h>
static int append(void) {
	FILE *file = fopen("from-c.txt", "a");
	void *volatile block = malloc(1 << 20);
	free(block);
	return fputc('x', file) == 'x' && !fclose(file);
}
*/
import "C"

import "fmt"

func main() {
	counts := make(chan int)
	for worker := 0; worker < 8; worker++ {
		go func() {
			count := 0
			for round := 0; round < 500; round++ {
				count += int(C.append())
			}
			counts <- count
		}()
	}
	for worker := 0; worker < 8; worker++ {
		fmt.Println(<-counts)
	}
}
