// symbols.go - a function, a method, a closure and a generic function for
// ptk-symbolize to name.
package main

type ledger struct{ total int }

//go:noinline
func (l *ledger) add(n int) { l.total += n }

//go:noinline
func twice[T int | float64](x T) T { return x + x }

//go:noinline
func repeat(times int, f func(int)) {
	for i := 0; i < times; i++ {
		f(i)
	}
}

func main() {
	var l ledger
	repeat(123, func(i int) { l.add(twice(i)) })
}
