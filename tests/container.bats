#!/usr/bin/env bats
# The container format: its reader and writer, and its sample files.
load common

PATH=$BUILD/tests/unit:$PATH
SAMPLES=$SOURCE/formats/container

@test "a flip of any byte is noticed, and costs one chunk at most" {
	container flips
}

@test "a file cut at any length gives up its whole chunks" {
	container truncations
}

@test "a chunk that is missing or doubled is noticed" {
	container splices
}

@test "mappings are restated after a loss, and only those still in force" {
	container restatement
}

@test "data is withheld until a lost definition is restated" {
	container withholding
}

@test "a span needs only its chunks, with an index or without" {
	container narrow
}

@test "shards cover all time, in equal parts" {
	container shard
}

@test "the times of samples are stored as differences" {
	container differences
}

@test "a reader on a pipe waits for no more than the chunk" {
	container live
}

@test "several threads can share a writer" {
	container threads
}

@test "zstd accepts our files, and a reader written from the specification" {
	need zstd
	ptk-capture -o t.ptk -- true
	zstd -t t.ptk
	chunks list t.ptk >layout
	equal "$(awk '{ end = $1 + $2 } END { print end, $3 }' layout)" "$(stat -c %s t.ptk) 3"
	equal $(($(zstd -dc t.ptk | wc -c) + 112 * $(wc -l <layout))) "$(chunks unpack t.ptk | wc -c)"
}

@test "every sample file of version 1 gives its expected lines" {
	local file status
	for file in "$SAMPLES"/*.ptk; do
		status=0
		[[ $file != */salvaged.ptk ]] || status=3
		exits $status ptk-decode "$file" | exits $status ptk-symbolize | grep -v '^#' >got
		diff "${file%.ptk}.txt" got
	done
}

@test "the sample files hold every type of chunk" {
	local file
	for file in "$SAMPLES"/*.ptk; do
		chunks list "$file"
	done | cut -d' ' -f3 | sort -nu >types
	diff types <(seq 16)
}

@test "every invalid sample gives its expected status and message" {
	local file expected text
	cd "$SAMPLES/invalid"
	equal "$(cut -f1 expected.tsv | sort)" "$(ls -- *.ptk)"
	while IFS=$'\t' read -r file expected text; do
		run "-$expected" ptk-info --verify "$file"
		contains "$output" "$text"
		run "-$expected" ptk-decode "$file"
		contains "$output" "$text"
	done <expected.tsv
}

@test "a chunk of an unknown type is skipped, unless it is required" {
	chunks forge >t.ptk <<-'END'
		type=1
		type=99 : from the future
		type=13 first=5 : mark\x00seen\x00and a later field
		type=3
	END
	run -0 ptk-decode t.ptk
	contains "$output" "text=seen"
}

@test "a foreign file gets a message that says what it is" {
	local file text
	: >empty
	echo hello >text
	row branch - - - - call - - - - >lines
	cp "$(command -v bash)" program
	gzip <"$SAMPLES/flow.ptk" >zipped
	printf '\0\0\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202' >raw
	head -c 5000 /dev/zero >zeros
	mkdir folder
	while read -r file text; do
		run -1 ptk-info "$file"
		contains "$output" "$file: $text"
	done <<-'END'
		missing cannot open: No such file
		empty is empty
		text is text
		lines holds decoded lines
		program is an ELF file
		zipped is compressed with gzip
		raw looks like raw Intel PT
		zeros is not a ptkit container
		folder is a directory
	END
}

@test "a writer leaves out the modules that no reader would take, and says so" {
	# These have no description, which is quicker, and makes the status 3.
	{
		echo type=1
		seq -f 'type=6 stream=%.0f' 0 200004
		printf '%s\n' 'type=7 stream=200004 : x' 'type=13 first=5 : mark\x00later\x00' type=3
	} | chunks forge >many.ptk
	run -0 ptk-cut -o t.ptk many.ptk
	contains "$output" 't.ptk: the file has as many modules as it can hold'
	run -3 ptk-info --tsv t.ptk
	contains "$output" 'the file has as many modules as it can hold'
	contains "$output" later
	lacks "$output" module-data
}
