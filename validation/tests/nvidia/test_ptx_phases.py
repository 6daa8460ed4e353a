"""Rewriting a kernel's PTX as a phase. The text has the form that NVIDIA's driver gives."""

import pytest

from weftcl.runtime.programs import ptx

PROGRAM = """.version 9.0
	// .globl	k0_scale
.entry k0_scale(
	.param .u64 .ptr .global .align 4 k0_scale_param_0,
	.param .u32 k0_scale_param_1,
	.param .align 32 .b8 k0_scale_param_2[32],
	.param .u64 .ptr .global .align 4 k0_scale_param_3
)
.reqntid 128, 1, 1
{
	.reg .b32 	%r<9>;
	// demoted variable
	.shared .align 4 .b8 k0_scale_$_row[12];
	.shared .align 1024 .b8 k0_scale_$_rows[100];
	ld.param.u64 	%rd1, [k0_scale_param_3];
	ld.param.v2.u32 	{%r1, %r2}, [k0_scale_param_2+8];
	mov.b32 	%r3, %envreg0;
	mov.u32 	%r4, %ctaid.x;
	mov.u32 	%r5, %tid.x;
	mov.u64 	%rd2, k0_scale_$_rows;
	ld.shared.u32 	%r7, [k0_scale_$_row+4];
	{
	ld.global.nc.u32 	%r6, [%rd1];
}
	bar.sync 	0;
	bar.warp.sync 0xffffffff;
	ret;

}
	// .globl	k1_other
.entry k1_other(
	.param .u32 k1_other_param_0
)
{
	ret;

}
"""


def test_a_phase_takes_its_ids_arguments_memory_and_barrier_from_registers():
    phase = ptx.phase_of(PROGRAM, "k0_scale")
    assert phase.text.splitlines() == [
        ".reg .b32 %r<9>;",
        ".reg .u64 %phase_array0; cvt.u64.u32 %phase_array0, %phase_memory; "
        "add.u64 %phase_array0, %phase_array0, 0;",
        ".reg .u64 %phase_array1; cvt.u64.u32 %phase_array1, %phase_memory; "
        "add.u64 %phase_array1, %phase_array1, 1024;",
        "ld.shared.u64 %rd1, [%phase_arguments+48];",
        "ld.shared.v2.u32 {%r1, %r2}, [%phase_arguments+24];",
        "mov.b32 %r3, 0;",
        "mov.u32 %r4, %phase_group;",
        "mov.u32 %r5, %phase_item;",
        "mov.u64 %rd2, %phase_array1;",
        "ld.shared.u32 %r7, [%phase_array0+4];",
        "{",
        "ld.global.u32 %r6, [%rd1];",
        "}",
        "bar.sync %phase_barrier, %phase_size;",
        "bar.warp.sync 0xffffffff;",
        "bra $phase_end;",
    ]
    assert (phase.offsets, phase.local_bytes, phase.has_barriers) == ((0, 8, 16, 48), 2048, True)


@pytest.mark.parametrize(
    "line", ["ld.global.u32 %r8, [%rd1];", "st.global.u32 [%rd1], %r1;", "@%p1 bra $L1;", "$L1:"]
)
def test_a_phase_waits_after_its_arithmetic_and_before_anything_else(line):
    program = PROGRAM.replace("\tmov.u32 \t%r5", f"\t{line}\n\tmov.u32 \t%r5")
    text = ptx.joined([ptx.phase_of(program, "k0_scale")])
    places = [text.index(part) for part in ("%r4, %phase_group", "ld.acquire.gpu", line, "%r5,")]
    assert places == sorted(places)


def test_the_last_kernel_of_a_program_is_found():
    assert ptx.phase_of(PROGRAM, "k1_other") == ptx.Phase("bra $phase_end;", (0,), 0, False)


@pytest.mark.parametrize(
    "line",
    [
        "mov.u32 %r8, %nctaid.x;",
        "mov.u32 %r8, %tid.y;",
        "mov.u32 %r8, %envreg6;",
        "bar.sync 1;",
        "bar.red.popc.u32 %r8, 0, %p1;",
        "barrier.sync 0;",
        "exit;",
        "call.uni helper, ();",
        "mov.u64 %rd3, table_of_sines;",
        "ld.global.u32 %r8, [table_of_sines+4];",
        "ld.const.u32 %r8, [%rd1];",
        "mov.b64 %rd3, k0_scale_param_2;",
        ".shared .align 4 .u32 k0_scale_$_count;",
        "mov.u32 %r8, k0_scale_$_rows;",
    ],
)
def test_a_kernel_that_does_anything_else_stays_a_launch(line):
    assert ptx.phase_of(PROGRAM.replace("\tret;", f"\t{line}\n\tret;", 1), "k0_scale") is None


def test_an_argument_of_another_kind_keeps_a_kernel_a_launch():
    local_pointer = PROGRAM.replace(".ptr .global", ".ptr .shared", 1)
    assert ptx.phase_of(local_pointer, "k0_scale") is None
