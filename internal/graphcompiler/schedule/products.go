package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// twins schedules one or more products with the same rows and columns. A task takes one block of each.
func (s scheduler) twins(loops []*plan.Loop) plan.Schedule {
	var products []*product
	chunkM, chunkN, columns := layouts.MaxElements, layouts.MaxElements, 1
	for _, l := range loops {
		p := s.product(l, layouts.MaxElements)
		p.suitTurnedLeft()
		p.chooseTasks()
		p.suitSkipping()
		products, chunkM, chunkN, columns = append(products, p), min(chunkM, p.chunkM), min(chunkN, p.chunkN), ints.LCM(columns, p.columns)
	}
	var result plan.Schedule
	for _, p := range products {
		p.chunkN = min(ints.RoundUp(chunkN, columns), p.n)
		p.fit(chunkM)
		result.Tiles = append(result.Tiles, p.finish())
		result.Cycles += p.cycles()
	}
	result.Chunks = result.Tiles[0].Matmul.Block
	return result
}

// fit gives a block so many rows, and the tile a height that suits them.
func (p *product) fit(rows int) {
	m, _, _ := p.loop.Axes()
	for p.chunkM = rows; p.loop.Space[m]%rows != 0 && rows%p.rows != 0; {
		p.rows--
	}
}

// productBand schedules a group of products and other loops, which a task takes its rows through.
func (s scheduler) productBand(g *plan.Group) plan.Schedule {
	result := plan.Schedule{Chunks: s.bandChunks(g)}
	share := float64(layouts.Product(result.Chunks)) / float64(layouts.Product(g.Loops[0].Space[:g.Outer]))
	s.threads = 1 // as each reads all of the weights
	for _, l := range g.Loops {
		if l.Dot == nil {
			tiles, cost := s.tiles(l)
			fitTiles(l, tiles, result.Chunks)
			result.Tiles = append(result.Tiles, tiles)
			result.Cycles += int(share * float64(layouts.Product(l.Space)) * cost / 2)
			continue
		}
		if l.SumsBands() {
			tiles, cycles := s.summed(l)
			result.Tiles, result.Cycles = append(result.Tiles, tiles), result.Cycles+int(share*float64(cycles))
			continue
		}
		m, _, _ := l.Axes()
		rows := l.Space[m]
		if m < g.Outer {
			rows = result.Chunks[m]
		}
		p := s.product(l, rows)
		p.fit(rows)
		result.Tiles = append(result.Tiles, p.finish())
		result.Cycles += int(share * float64(p.cycles()*p.batch*ints.CeilDiv(l.Space[m], rows)*ints.CeilDiv(p.n, p.chunkN)))
	}
	banded := plan.Group{Loops: g.Loops, Outer: g.Outer, Schedule: result}
	result.Cycles *= banded.Bands()
	return result
}

// bandChunks makes bands as tall as the cache allows, so that weights are seldom
// read, and then cuts them until they share out evenly.
func (s scheduler) bandChunks(g *plan.Group) []int {
	unit, fewest := s.bandRows(g)
	outer := g.Loops[0].Space[:g.Outer]
	chunks, rows, load := slices.Repeat([]int{1}, g.Outer), layouts.Product(outer), plan.LoadOf(g.Loops)
	if g.Outer == 0 {
		return chunks
	}
	last := g.Outer - 1
	if !slices.ContainsFunc(g.Loops, func(l *plan.Loop) bool { return l.Dot != nil && l.Kept == g.Outer+1 }) {
		return chunks // each is whole matrices
	}
	if g.Summed() > 0 { // a shorter band would make no shorter task
		load.Products = 0
	}
	extent := outer[last]
	tallest := max(load.Tallest(rows, s.L2), fewest)
	if lines := s.sharedLines(g); lines*extent <= tallest && rows/extent >= 4*lines*s.threads && lines > 1 && g.Summed() == 0 {
		chunks[last-1], chunks[last] = lines, extent
		return chunks
	}
	if slices.ContainsFunc(g.Loops, (*plan.Loop).IsBounded) { // the rows of a short band see much the same
		tallest = min(tallest, max(extent/8, 2*fewest))
	}
	threads := s.threads
	if load.Products/s.lanes < sharedSteps {
		threads = 1
	} else if s.UnequalCores && threads > 1 { // a fast core does about three bands to a slow one's one
		threads *= 3
	}
	for parts := ints.CeilDiv(extent, tallest); ; parts++ {
		chunk := ints.CeilDiv(extent, parts)
		if extent%chunk != 0 {
			chunk = min(ints.RoundUp(chunk, unit), extent)
		}
		tasks := rows / extent * ints.CeilDiv(extent, chunk)
		if chunks[last] = chunk; 16*(ints.CeilDiv(tasks, threads)*threads*chunk-rows) <= rows || chunk <= unit || chunk <= fewest && tasks >= threads {
			return chunks
		}
	}
}
