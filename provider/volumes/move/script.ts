// The shell script of the pod that copies a volume. It needs rsync 3.2 and the tools of BusyBox 1.34.
// Each line that it prints is its state, which report.ts reads.

/** The line on its standard input that says that the workload has stopped. */
export const FINISH = "finish";

/**
 * Lists what has changed since the last listing, from the lines of `stat`. It goes by ctime, which no program can set,
 * and counts the whole of a directory that is new at its path. A path never has "//", so any line without that is the
 * rest of a name with a line break.
 */
const LIST_CHANGES = String.raw`
function note(  isDirectory, key) {
  if (path == "") return
  isDirectory = mode ~ /^4/
  if (!isDirectory) bytes += size
  if (mode ~ /^8/ && size > 512 * blocks + 4096) hasHoles = 1
  if (ctime > newest) newest = ctime
  if (moved != "" && index(path, moved) != 1) moved = ""
  if (isDirectory) {
    key = inode " " path
    gsub(/\n/, "?", key)
    print key >(work "/directories.new")
    if (moved == "" && !(key in known)) moved = path "/"
  }
  if (since == "" || (ctime < since + 0 && moved == "")) return
  printf "%s%s%c", path, isDirectory ? "/" : "", 0 >(work "/changed")
  if (mode ~ /^8/) printf "%s%c", path, 0 >(work "/files")
}
BEGIN { while ((getline line <(work "/directories")) > 0) known[line] = 1 }
{ at = index($0, "//") }
at == 0 { path = path "\n" $0; next }
{ note(); ctime = $1 + 0; inode = $2; size = $3 + 0; blocks = $4; mode = $5; path = substr($0, at + 2) }
END { note(); printf "%.0f %.0f %d\n", newest < now ? newest + 1 : now, bytes, hasHoles }
`;

/** Its arguments are the source, the target, a scratch folder, and the most KiB that may be copied or 0. */
export const COPY_SCRIPT = String.raw`
set -fu
source=$1 target=$2 work=$3 limit=$4 since= total=0 quickly="--no-acls --no-xattrs"
flags="-aHAX --super --numeric-ids --delete --exclude=/lost+found --filter=-x_security.selinux --filter=-x_system.*"
hopeless="Permission denied|not permitted|not supported|No space left|quota exceeded|Input/output error|Read-only"

give_up() {
  printf '%s\n' "$*"
  exit 1
}

# The driver makes a volume's top folder, and only its owner can change that.
without_top() {
  if [ -O "$target" ] || [ "$(id -u)" = 0 ]; then cat; else grep -v -e "\"$target/\.\"" -e '(\., ' -e '^[^ ]* \./$'; fi
}

# Files that change under rsync give errors too, so only those that waiting cannot mend count here.
judge() {
  cause=$(without_top <"$work/errors" | grep -E -m 1 "$hopeless")
  [ -z "$cause" ] || give_up "$cause"
  if without_top <"$work/errors" | grep -q -v -E "vanished|No such file|^rsync (error|warning)"; then quickly=; fi
  case $1 in 0 | 23 | 24) ;; *) give_up "rsync exited with $1: $(head -n 1 "$work/errors")" ;; esac
}

copy() {
  rsync $flags "$@" "$source/" "$target/" >/dev/null 2>"$work/errors"
  judge $?
}

copy_with_progress() {
  state=$1 began=$(date +%s)
  shift
  echo "$state 0 $total 0"
  rsync $flags "$@" "$source/" "$target/" >/dev/null 2>"$work/errors" &
  copier=$!
  while sleep 2 && read -r _ bytes <"/proc/$copier/io"; do
    echo "$state $bytes $total $(($(date +%s) - began))"
  done 2>/dev/null &
  ticker=$!
  wait $copier
  code=$?
  kill $ticker 2>/dev/null
  wait $ticker 2>/dev/null
  judge $code
}

list_changes() {
  printf './\0' >"$work/changed"
  : >"$work/files"
  set -- $(cd "$source" && find . -path ./lost+found -prune -o -print0 2>/dev/null |
    xargs -0 stat -c '%Z %i %s %b %f //%n' 2>/dev/null |
    awk -v work="$work" -v since="$since" -v now="$(($(date +%s) - 1))" '${LIST_CHANGES}')
  [ $# = 3 ] && mv "$work/directories.new" "$work/directories" || give_up "the volume's files cannot be listed"
  since=$1 total=$2
  # rsync makes a hole of every run of zeros, which would take from a database the room that it has reserved.
  [ "$3" = 0 ] || flags="$flags --sparse"
}

# A write through mmap moves the ctime only if the page was clean.
mark() {
  list_changes
  sync -f "$source"
}

# A changed file is removed first, so that it never needs room twice and rsync cannot take it for unchanged.
drop_changed() {
  (cd "$target" && xargs -0 -r rm -f <"$work/files" 2>/dev/null)
}

copy_changed() {
  copy --from0 --ignore-missing-args --files-from="$work/$1" $2
}

catch_up() {
  mark
  drop_changed
  copy_changed changed ""
  copy_changed files --checksum
  sync -f "$target"
}

compare() {
  rsync $flags --dry-run --itemize-changes "$@" "$source/" "$target/" 2>&1 || echo "rsync exited with $?"
}

# ACLs and extended attributes take most of the time of a comparison. A change to them moves the ctime, so those of
# other files are as an earlier pass has set them, unless that pass gave an error.
verify() {
  compare --checksum --from0 --files-from="$work/files" >"$work/contents" &
  compare --from0 --files-from="$work/changed" >"$work/attributes" &
  compare $quickly >"$work/rest"
  wait
  difference=$(cat "$work/attributes" "$work/contents" "$work/rest" | without_top | head -n 1)
  [ -z "$difference" ]
}

kibibytes_in() {
  du -sk "$1" 2>/dev/null | awk '{ print $1 }'
}

echo measuring
if [ -O "$source" ] && ! [ -O "$target" ] && [ "$(id -u)" != 0 ]; then
  give_up "the top folder belongs to the user $(id -u), and only root can give the new one that owner"
fi
needed=$(kibibytes_in "$source")
room=$(($(stat -f -c '%a * %S / 1024' "$target") + $(kibibytes_in "$target")))
[ "$limit" = 0 ] || [ "$limit" -gt "$room" ] || room=$limit
[ "$needed" -le "$room" ] ||
  give_up "its data takes $((needed / 1024 + 1))Mi, and the new volume has room for $((room / 1024))Mi"

mark
copy_with_progress copying
mark
drop_changed
copy_with_progress checking --checksum
for round in 1 2 3; do
  echo catching-up
  began=$(date +%s)
  catch_up
  [ $(($(date +%s) - began)) -gt 10 ] || break
done

# It keeps up for a day, so that an update that ran out of time can go on from here.
rounds=0
until echo ready && read -r -t 300 word && [ "$word" = ${FINISH} ]; do
  [ $((rounds += 1)) -le 288 ] || give_up "no update came to finish the move"
  echo catching-up
  catch_up
done

echo finishing
list_changes
drop_changed
copy_changed changed ""
if ! verify; then
  copy
  copy_changed files --checksum
  verify || give_up "the copy differs from the original: $difference"
fi
sync -f "$target" || give_up "the new volume cannot be flushed"
echo verified
`;
