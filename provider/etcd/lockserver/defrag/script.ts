// What a scheduled defragmentation does. It runs in etcd's image, so it has only `etcdctl` and the shell's builtins.

/** The time that one member gets, as with the command. */
export const MEMBER_SECONDS = 15 * 60;

/**
 * Its arguments are the bytes that a volume has for the database and its copy, and then a whole `etcdctl` command whose
 * `--endpoints` name every member.
 */
export const DEFRAG_SCRIPT = `set -uf
# The first process of a container ignores a signal that it does not trap.
trap 'exit 143' TERM
room=$1
shift
for word; do
  shift
  case $word in --endpoints=*) endpoints=\${word#*=} ;; *) set -- "$@" "$word" ;; esac
done
IFS=,
# Only etcdctl 3.3 needs this variable, and 3.6 would fill the log with warnings about it.
if (unset ETCDCTL_API && "$1" version) >/dev/null 2>&1; then unset ETCDCTL_API; fi

stop() {
  echo "Error: $1 No further member is defragmented. \${2:-Run kube-storage doctor.}" >&2
  exit 1
}

number() {
  rest=\${status#*\\"$1\\":}
  echo "\${rest%%[!0-9]*}"
}

ask() {
  status=$("$@" --endpoints="$member" --command-timeout=10s --write-out=json endpoint status) ||
    stop "$member does not give its status."
  id=$(number member_id) leader=$(number leader) size=$(number dbSize) used=$(number dbSizeInUse)
}

# Only a voter that has caught up with a quorum answers this read. Unlike "endpoint health", it works under NOSPACE.
require_health() {
  for peer in $endpoints; do
    "$@" --endpoints="$peer" --command-timeout=10s get health >/dev/null || stop "$peer is not a healthy voter, or refuses the login."
  done
  list=$("$@" --endpoints="$peer" --command-timeout=10s --write-out=json member list) ||
    stop "etcd does not list its members."
  for peer in $endpoints; do list=\${list#*peerURLs}; done
  case $list in *peerURLs*) stop "etcd has further members than $endpoints." ;; esac
  alarms=$("$@" --endpoints="$peer" --command-timeout=10s alarm list) || stop "etcd does not list its alarms."
  case $alarms in *CORRUPT*) stop "etcd has a CORRUPT alarm." ;; esac
}

require_health "$@"
followers= last= first_id= second_id=
for member in $endpoints; do
  ask "$@"
  if [ "$id" = "$leader" ]; then last=$last$member,; else followers=$followers$member,; fi
  if [ -z "$first_id" ]; then first_id=$id; else second_id=$id; fi
done

order=$followers$last
for member in $order; do
  ask "$@"
  # etcd 3.3 does not say how much is in use.
  if [ -z "$alarms" ] && [ "\${used:-0}" -gt $((size - size / 10)) ]; then
    echo "Left $member as it is, since it uses $used of its $size bytes."
    continue
  fi
  [ $((size + \${used:-0})) -le "$room" ] ||
    stop "The volume of $member has no room for a copy of its database." "Grow the volumes."
  # A leader renews no lease while it defragments, so the clients of every member could lose their locks.
  if [ "$id" = "$leader" ] && [ -n "$second_id" ]; then
    if [ "$id" = "$first_id" ]; then heir=$second_id; else heir=$first_id; fi
    "$@" --endpoints="$member" --command-timeout=30s move-leader "$(printf %x "$heir")" ||
      stop "$member did not hand over its leadership."
    require_health "$@"
  fi
  "$@" --endpoints="$member" --command-timeout=${MEMBER_SECONDS}s defrag >/dev/null || stop "$member failed to defragment."
  require_health "$@"
  before=$size
  ask "$@"
  echo "Defragmented $member, from $before to $size bytes."
done

if [ -n "$alarms" ]; then
  "$@" --endpoints="$member" --command-timeout=10s alarm disarm >/dev/null || stop "etcd did not clear its alarm."
  echo "Cleared the NOSPACE alarm. etcd raises it again if the data alone fills the quota."
fi
`;
