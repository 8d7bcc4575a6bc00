#!/usr/bin/env bats
# What a minimal, redacted cut must not hold, by a search of all its bytes.
load common
load perf

PATH=$BUILD/tests/unit:$PATH

setup() {
	common_setup
	need zstd
}

# found FILE PATTERN: the different texts in it that match, in one line.
found() {
	zstd -qdc "$1" | { grep -aoE "$2" || true; } | sort -u | xargs
}

@test "the names of generated code lose their directories" {
	local list='1000 10 JS:*ran /home/ann/plans/app.js:3:9
1010 10 JS:~next file:///home/ann/plans/lib.mjs:1:1
1020 10 Ljava/util/Map;::get
'
	local symbols_module
	symbols_module=$({ le 2 5 0 && zeros 20 && le 8 1 ${#list} 0 ${#list}; } | tr -d '\n' | sed 's/../\\x&/g')
	chunks forge >t.ptk <<-END
		type=1
		type=6 pid=7 : ${symbols_module}[jit]\x00
		type=7 : ${list//$'\n'/\\x0a}
		type=3
	END
	ptk-cut --redact -o cut.ptk t.ptk
	equal "$(found cut.ptk 'home|ann|plans')" ''
	equal "$(found cut.ptk 'JS:.*|Ljava.*')" \
		'JS:*ran app.js:3:9 JS:~next file:lib.mjs:1:1 Ljava/util/Map;::get'
}
