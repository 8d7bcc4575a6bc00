# shellcheck shell=sh
# shellcheck source=common.sh
. /common.sh

capture task --sample mem-loads -- calls 10
capture whole-cpus -a --sample mem-loads -- calls 10
capture precise --sample cycles:pp -- calls 10
capture user-mode -a --sample ibs_op//u -- calls 10
capture lbr -a --sample cycles --lbr -- calls 10
capture ibs-lbr -a --sample mem-loads --lbr -- calls 10
capture_as_user user --sample mem-loads -- calls 10
