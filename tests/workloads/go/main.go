// switches SCENE: for half a second, does something for which Go's runtime leaves the goroutine's stack.
package main

/*
void plain_c(void);
void c_without_frame_pointer(void);
*/
import "C"

import (
	"os"
	"time"
)

type node struct{ left, right *node }

var kept *node

func tree(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

//go:noinline
func allocate() { kept = tree(16) }

//go:noinline
func readClock() {
	for i := 0; i < 10000; i++ {
		time.Now()
	}
}

//go:noinline
func callC() { C.plain_c() }

//go:noinline
func callOtherC() { C.c_without_frame_pointer() }

func main() {
	scene := map[string]func(){"allocate": allocate, "readClock": readClock, "callC": callC,
		"callOtherC": callOtherC}[os.Args[1]]
	for began := time.Now(); time.Since(began) < time.Second/2; {
		scene()
	}
}
