package gomlx_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	_ "github.com/gomlx/compute/gobackend"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/compute/support/backendtest"
	"github.com/gomlx/compute/support/testutil"

	"github.com/kiln/kiln/adapters/gomlx"
	"github.com/kiln/kiln/backend"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKiln() compute.Backend { return must(compute.NewWithConfig(gomlx.Name)) }

var goBackend = must(compute.NewWithConfig("go"))

// onEveryISA runs a test on each instruction set that this machine has.
func onEveryISA(t *testing.T, test func(*testing.T, compute.Backend)) {
	onISAs(t, []string{"portable", "avx2", "avx512bf16"}, test)
}

// onISAs runs a test once on each target that these limits choose on this CPU.
func onISAs(t *testing.T, limits []string, test func(*testing.T, compute.Backend)) {
	isas := map[string]bool{}
	for _, limit := range limits {
		isas[must(backend.Options{ISA: limit}.Resolve()).ISA] = true
	}
	for _, isa := range slices.Sorted(maps.Keys(isas)) {
		t.Run(isa, func(t *testing.T) { test(t, must(compute.NewWithConfig("kiln:isa="+isa))) })
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one with %q", err, word)
		}
	}
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if ok, diff := testutil.IsEqual(want, got); !ok {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// second returns the error of a call.
func second[T any](_ T, err error) error { return err }

func TestOptions(t *testing.T) {
	t.Setenv(compute.ConfigEnvVar, "kiln:threads=1,isa=portable")
	wantEqual(t, must(compute.New()).Description(), "kiln (threads=1,isa=portable,fusion=on,frozen=off,weights=off,math=off,winograd=on,spill=auto,edges=auto,frontier=auto)")
	wantError(t, second(compute.NewWithConfig("kiln:thread=2")), `unknown option "thread"`, "threads=")
	wantError(t, second(compute.NewWithConfig("kiln:isa=sse")), `"sse"`, "avx2")
	t.Setenv(backend.OptionsVariable, "threads=0")
	wantError(t, second(compute.NewWithConfig("kiln")), backend.OptionsVariable)
}

func TestFinalize(t *testing.T) {
	backendtest.TestFinalize(t, func() (compute.Backend, error) { return gomlx.New("") })
}

// Every op is called with zero arguments, which an implemented one rejects for another reason.
func TestCapabilitiesAreTrue(t *testing.T) {
	b := newKiln()
	shape, advertised := shapes.Make(dtypes.Uint32), b.Capabilities().Operations
	advertised[compute.OpTypeFusedScaledDotProductAttentionVJP] = true // it works, but GoMLX's own gradient does more
	for _, op := range compute.OpTypeValues() {
		method := reflect.ValueOf(b.Builder("test").Main()).MethodByName(op.String())
		if !method.IsValid() {
			if advertised[op] {
				t.Errorf("%v is advertised and has no method", op)
			}
			continue
		}
		var args []reflect.Value
		for in := range method.Type().Ins() {
			switch in {
			case reflect.TypeOf(shape):
				args = append(args, reflect.ValueOf(shape))
			case reflect.TypeOf(shape.DType):
				args = append(args, reflect.ValueOf(shape.DType))
			default:
				args = append(args, reflect.Zero(in))
			}
		}
		if method.Type().IsVariadic() {
			args = args[:len(args)-1]
		}
		results := method.Call(args)
		err, _ := results[len(results)-1].Interface().(error)
		// Attention's gradient is held back so that GoMLX gives a bias one too.
		if compute.IsNotImplemented(err) == (advertised[op] || op == compute.OpTypeFusedScaledDotProductAttentionVJP) {
			t.Errorf("%v: advertised is %v, and the error is %v", op, advertised[op], err)
		}
		if err != nil {
			wantError(t, err, op.String())
		}
	}
	for _, dtype := range []dtypes.DType{dtypes.Bool, dtypes.Int4, dtypes.Int8, dtypes.Uint8, dtypes.Int32, dtypes.Uint64, dtypes.BFloat16, dtypes.Float64, dtypes.Complex64} {
		_, _, err := b.NewSharedBuffer(0, shapes.Make(dtype, 2))
		if compute.IsNotImplemented(err) == b.Capabilities().DTypes[dtype] {
			t.Errorf("%v: the capabilities disagree with error %v", dtype, err)
		}
	}
}

func TestBuildErrors(t *testing.T) {
	b := newKiln()
	builder := b.Builder("test")
	f := builder.Main()
	parameter := func(dtype dtypes.DType, dims ...int) compute.Value {
		return must(f.Parameter("x", shapes.Make(dtype, dims...), nil))
	}
	matrix, vector, integers := parameter(dtypes.Float32, 2, 3), parameter(dtypes.Float32, 3), parameter(dtypes.Int32, 3)
	foreign := must(b.Builder("other").Main().Parameter("x", shapes.Make(dtypes.Float32, 3), nil))

	for want, err := range map[string]error{
		"Int1":      second(f.ConvertDType(matrix, dtypes.Int1)),
		"AllReduce": second(f.AllReduce([]compute.Value{vector}, compute.ReduceOpSum, [][]int{{0}})),
		"sharding":  second(f.Parameter("x", shapes.Make(dtypes.Float32), &compute.ShardingSpec{})),
		"SPMD":      builder.DistributedSPMD(2),
		"Sharding":  builder.DistributedAutoSharding(),
		"2 devices": builder.DeviceAssignment(0, 1),
	} {
		wantError(t, err, want)
		if !compute.IsNotImplemented(err) {
			t.Errorf("%v does not wrap ErrNotImplemented", err)
		}
	}
	wantError(t, second(f.Add(matrix, vector)), "Add", "(Float32)[2, 3]", "(Float32)[3]", "do not broadcast")
	wantError(t, second(f.Add(vector, integers)), "Add", "types differ")
	wantError(t, second(f.Neg(foreign)), "Neg", "does not belong")
	wantError(t, second(f.Reshape(matrix, 4)), "Reshape", "(Float32)[2, 3]", "[4]")
	wantError(t, second(f.DotGeneral(matrix, []int{0}, nil, vector, []int{0}, nil, compute.DotGeneralConfig{})), "DotGeneral", "(Float32)[2, 3]", "do not match")
	wantError(t, second(f.Constant([]float32{1, 2}, 3)), "Constant", "length 2", "f32[3]")
	wantError(t, second(f.Constant([]float32{1, 2}, -2)), "Constant", "negative")
	wantError(t, second(builder.Compile()), "not returned")

	if err := f.Return([]compute.Value{matrix}, nil); err != nil {
		t.Fatalf("the errors have spoilt the function: %v", err)
	}
	wantError(t, second(f.Neg(matrix)), "already returned")
}
