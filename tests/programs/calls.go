// Goroutines hand values to each other while their stacks grow. The program
// prints how often it has called each function. probe() marks the places at
// which stacks are compared.
package main

var sink, leaves, descents int

//go:noinline
//go:nosplit
func probe() { sink++ }

//go:noinline
//go:nosplit
func own_leaf(n int) {
	leaves++
	for i := 0; i < n; i++ {
		sink += i
	}
}

//go:noinline
func own_descend(n int) {
	var room [64]int
	descents++
	room[n%64] = n
	if n > 0 {
		own_descend(n - 1)
	} else {
		probe()
	}
	sink += room[sink&63]
}

//go:noinline
func own_send(values chan int) {
	for i := 0; i < 4; i++ {
		values <- i
		own_leaf(i)
	}
	close(values)
}

//go:noinline
func own_receive(values chan int, done chan bool) {
	for i := range values {
		own_leaf(i)
		own_descend(10 * i)
	}
	done <- true
}

func main() {
	values, done := make(chan int), make(chan bool)
	go own_send(values)
	go own_receive(values, done)
	<-done
	probe()
	println("own_leaf", leaves)
	println("own_descend", descents)
}
