# shellcheck shell=bash
# Takes commands out of the documents, to run them as they are written.

# man_commands PAGE SECTION [N]: that subsection's indented literal blocks, or
# only the Nth. Fails if there is none.
man_commands() {
	awk -v title="$2" -v only="${3:-0}" '
		/^\.S[sh] / { here = substr($0, 5) == title }
		/^\.Ed/ { inside = 0 }
		inside { gsub(/\\&/, ""); gsub(/\\e/, "\\"); print; found = 1 }
		here && /^\.Bd -literal -offset/ { inside = ++count == only || !only }
		END { exit !found }' "$1"
}

# readme_block README HEADING LANGUAGE: the fenced blocks under that heading.
readme_block() {
	awk -v title="$2" -v language="$3" '
		/^```$/ { inside = 0 }
		inside { print; found = 1; next }
		sub(/^#+ /, "") { here = $0 == title }
		here && $0 == "```" language { inside = 1 }
		END { exit !found }' "$1"
}
