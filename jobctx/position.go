package jobctx

import (
	"strconv"
	"strings"
)

// A Position places a call in its job: "2" is the second step, and "2.7" the seventh call that it made.
// If that step has a for_each, "2[5]" is its call for the fifth item, and "2[5].7" the seventh call that this made.
type Position string

// StepPosition returns the position of the step at an index of Work.AllSteps.
func StepPosition(index int) Position { return Position(strconv.Itoa(index + 1)) }

// Parent returns the position of the call that made this one. That of a step, or of one of its items, is empty.
func (p Position) Parent() Position { return p[:max(0, strings.LastIndexByte(string(p), '.'))] }

// Item returns the position of a step's call for an item, counted from 1. With 0 it returns the step's own.
func (p Position) Item(number int) Position {
	if number == 0 {
		return p
	}
	return p + "[" + Position(strconv.Itoa(number)) + "]"
}

// Step returns the position of the step that the call is, or is part of.
func (p Position) Step() Position {
	if end := strings.IndexAny(string(p), ".["); end >= 0 {
		return p[:end]
	}
	return p
}

// StepIndex returns that step's index in Work.AllSteps. It is -1 if p is no position.
func (p Position) StepIndex() int {
	number, _ := strconv.Atoi(string(p.Step()))
	return number - 1
}

// ItemNumber returns the number of the item that the call is for, or 0.
func (p Position) ItemNumber() int {
	_, rest, _ := strings.Cut(string(p), "[")
	digits, _, _ := strings.Cut(rest, "]")
	number, _ := strconv.Atoi(digits)
	return number
}
