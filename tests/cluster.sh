#!/usr/bin/env bash
# A sweep through a one-node Slurm to an MLflow server on PostgreSQL, all in a private network namespace. One job is
# cancelled, and the repeated sweep must finish it. As root on Debian, after:
#   apt-get install slurmctld slurmd slurm-client munge postgresql iproute2
set -euo pipefail
if [[ ${1:-} != --inside ]]; then
  exec unshare --net --pid --fork --mount-proc "$0" --inside "$(realpath "$1")"  # its daemons end with it
fi
export PATH=$2:$(echo /usr/lib/postgresql/*/bin):/usr/sbin:$PATH MLFLOW_DISABLE_TELEMETRY=true
unset "${!http_proxy@}" "${!https_proxy@}" "${!HTTP_PROXY@}" "${!HTTPS_PROXY@}" _
tests=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'status=$?; ((status == 0)) || tail -n 5 "$work"/*.log; rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"
ip link set lo up
ip address add 127.0.0.2/8 dev lo

await() {
  for _ in $(seq 600); do "$@" > /dev/null 2>&1 && return; sleep 0.2; done
  echo "Timed out: $*" >&2
  return 1
}

install -d -o postgres postgres
runuser -u postgres -- initdb --auth trust postgres > postgres.log
runuser -u postgres -- pg_ctl start --wait -D postgres -o "-k $work/postgres" >> postgres.log
MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false mlflow server --workers 1 --port 5000 --artifacts-destination artifacts \
  --backend-store-uri postgresql+psycopg2://postgres@127.0.0.1/postgres > mlflow.log 2>&1 &
export MLFLOW_TRACKING_URI=http://ann:hunter2@127.0.0.1:5000

head -c 128 /dev/urandom | install -m 400 /dev/stdin munge.key
munged --force --key-file munge.key --socket "$work/munge" --pid-file munge.pid --log-file "$work/munge.log" --seed-file munge.seed
cat > slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$work/munge
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
KillWait=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES
CONF
export SLURM_CONF=$work/slurm.conf
slurmctld -D > slurmctld.log 2>&1 &
slurmd -D -N localhost > slurmd.log 2>&1 &
await sh -c 'sinfo --noheader | grep idle'
await python -c 'import urllib.request as r; r.urlopen("http://127.0.0.1:5000/health")'

sweep=(policysearch search -m hydra/launcher=submitit_slurm optimizer=actor_critic max_steps=8000000 seed=0,1,2)
"${sweep[@]}" > first.log 2>&1 &
first=$!
await sh -c 'ls outputs/cache/unfinished/*/checkpoint.npz'
scancel "$(squeue --noheader --states RUNNING --format %i | sort | head -1)"
await bash -c '[[ -z $(squeue --noheader) ]]'
kill $first  # this Slurm keeps no accounts, from which the launcher would learn of the cancelling
wait $first || true
policysearch compare | grep "did not finish"
ls outputs/cache/unfinished/*/checkpoint.npz
"${sweep[@]}" > second.log 2>&1

PYTHONPATH=$tests/.. python - <<'CHECK'
import policysearch as ps
from tests.runs import results, shown_once

assert len(results()) == 3 and shown_once() and ps.compare().missing.empty
assert all(ps.rerun(folder).matches for folder in results())
CHECK
if grep -r hunter2 outputs first.log second.log; then exit 1; fi
echo "The cancelled job was resumed to the same result, and each run is in MLflow once."
