package gomlx_test

import (
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/support/backendtest"
)

func TestComputeSuite(t *testing.T) {
	onEveryISA(t, func(t *testing.T, b compute.Backend) { backendtest.RunAll(t, b, nil) })
}
