# shellcheck shell=bash
# The programs that the flow benchmark traces. "work NAME SIZE FILE" writes a
# trace whose length is about in proportion to SIZE.

# words LINES: the same made-up text every time.
words() {
	gawk -v lines="$1" 'BEGIN {
		srand(1)
		for (i = 0; i < 3000; i++)
			for (n = 2 + rand() * 8; n > 0; n--)
				word[i] = word[i] sprintf("%c", 97 + int(rand() ^ 2 * 26))
		for (i = 0; i < lines; i++) {
			for (j = 0; j < 9; j++)
				printf "%s ", word[int(rand() ^ 3 * 3000)]
			print int(rand() * 100000)
		}
	}'
}

# functions COUNT: C source with that many functions.
functions() {
	gawk -v count="$1" 'BEGIN {
		srand(1)
		print "struct node { struct node *next; long key; char name[16]; };"
		for (i = 0; i < count; i++) {
			printf "long f%d(struct node *n, long *v, int k) { long s = %d;\n", i, i
			printf "for (; n; n = n->next) switch (n->key %% %d) {\n", 3 + rand() * 9
			printf "case 0: s += n->name[k & 15]; break; case 1: s ^= v[k] << %d; break;\n", rand() * 9
			printf "default: for (int j = 0; j < k; j++) v[j] += s * %d; }\n", rand() * 99
			printf "return s > %d ? f%d(n, v, k - 1) : s; }\n", rand() * 999, rand() * i
		}
	}'
}

# make_input NAME SIZE
make_input() {
	case $1 in
	xz) words $(($2 * 3000)) >input ;;
	sqlite3) words $(($2 * 6000)) | tr ' ' '|' >input ;;
	awk) words $(($2 * 12000)) >input ;;
	cc1) functions $(($2 * 10)) >input.c ;;
	esac
}

# run_work NAME TOOL...: runs the program on that input, under the tool.
run_work() {
	local name=$1
	shift
	case $name in
	xz)
		"$@" xz -T1 -6 -c input
		;;
	sqlite3)
		"$@" sqlite3 :memory: 'create table t(a,b,c,d,e,f,g,h,i,n)' \
			'.import input t' 'create index x on t(a, n)' \
			'select b, count(*), max(n) from t group by b order by 2 desc limit 9'
		;;
	awk)
		# shellcheck disable=SC2016 # an awk program
		"$@" gawk '{ for (i = 1; i < NF; i++) n[$i]++; s += $NF }
			/ab+a/ { m++ } END { print length(n), s, m }' input
		;;
	cc1)
		"$@" "$(gcc -print-prog-name=cc1)" -quiet -O2 input.c -o -
		;;
	esac >/dev/null 2>capture.log || {
		cat capture.log >&2
		return 1
	}
}

work() {
	make_input "$1" "$2"
	run_work "$1" ptk-capture --backend software --force -o "$3" --
}
