#!/usr/bin/env bats
# What AMD's drivers accept and refuse. The emulated IBS takes no samples.

load common

@test "IBS for one task works, or is refused with the remedy" {
	ended whole-cpus
	contains "$(said whole-cpus)" "sampling ibs_op instead, AMD's IBS"
	ended precise
	if [ "$KERNEL" = 6.1 ]; then
		ended task 125
		contains "$(said task)" 'IBS records only whole CPUs. Remedy: add -a'
		contains "$(said precise)" "0 granted: before Linux 6.2, AMD's IBS records only whole CPUs"
	else
		ended task
		equal "$(said precise)" ''
	fi
}

@test "an ordinary user is told of the privilege that IBS needs" {
	ended user 125
	contains "$(said user)" 'kernel.perf_event_paranoid is 2, which forbids events in kernel mode'
	ended user-mode 125
	contains "$(said user-mode)" 'leave out the modifiers u and k'
}

@test "--lbr is refused, not left empty" {
	ended lbr 125
	contains "$(said lbr)" 'Remedy: use --chain fp or --chain dwarf'
	ended ibs-lbr 125
	contains "$(said ibs-lbr)" "AMD's IBS has no branch records"
}
