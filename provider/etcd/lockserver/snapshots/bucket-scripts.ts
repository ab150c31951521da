// The scripts that run in rclone's image, and the names that they give to objects. Those names are a stored format:
//
//   NAMESPACE/NAME/SERIES/TIME-JOB.db                 a snapshot. No name is used twice, so nothing is overwritten
//   NAMESPACE/NAME/SERIES/TIME-JOB.db.rev-N.KIND      its receipt, which is written once the copy has been read back
//   NAMESPACE/NAME/SERIES/series                      shows that the series exists, even before its first snapshot
//
// A series is the data of one etcd, from its creation or restore on. A snapshot without a receipt does not count.
// Text from the program comes only in variables and arguments: $STORE is the bucket's folder as rclone names it, and
// $HOME_FOLDER is NAMESPACE/NAME.

import { EARLIEST_MINUTES, LATEST_MINUTES } from "./files";
import { REVISION_FUNCTION } from "./read-revision";

const TIME = "[0-9]{8}T[0-9]{6}Z";
export const SERIES = `${TIME}-[0-9a-z]+`;
export const RECEIPT = "\\.rev-([0-9]*)\\.(scheduled|manual|before-change)";

/** `store WHAT ARGUMENTS` runs rclone. Its error is cut to one line, and loses each URL's query, which may be signed. */
const PRELUDE = `set -eu
export LC_ALL=C TZ=UTC
fail() { printf 'Error: %s\\n' "$*" >&2; exit 1; }
store() {
  what=$1
  shift
  rclone "$@" --config /dev/null --log-format nolevel --contimeout 15s --retries 1 --low-level-retries 4 2>rclone.log ||
    fail "could not $what: $(tail -n 1 rclone.log | sed 's/?[^ "]*//g' | cut -c 1-900)"
}
sum_of() { sha256sum | cut -c 1-64; }
if [ -n "\${STORE_CA:-}" ]; then
  printf '%s\\n' "$STORE_CA" >ca.crt
  export RCLONE_CA_CERT=ca.crt
fi
put() {
  store "write to the bucket" copyto "$1" "$2"
  copy=$(store "read the copy back" hashsum sha256 --download "$2")
  [ "\${copy%% *}" = "$(sum_of <"$1")" ] || fail "the bucket's copy of \${2##*/} differs from what was sent"
}`;

/** Reads the names in one folder in order, and prints each snapshot that has a receipt, with its kind. */
const CHECKED = `checked() {
  sort | awk '{ file = $0; kind = $0; sub(/.*[.]/, "", kind) }
    sub(/[.]rev-[0-9]*[.][a-z-]+$/, "", file) && file in seen { print file, kind }
    { seen[$0] }' | grep -E '^${TIME}-[-.a-z0-9]+ ' || true
}`;

/** Does all that a schedule will do. `$1` is the series. */
export const TRYING_SCRIPT = `${PRELUDE}
folder=$STORE/$HOME_FOLDER/$1
store "list the bucket" lsf "$STORE/$HOME_FOLDER/" >/dev/null
echo "This folder holds the snapshots of one etcd." >note
put note "$folder/series"
store "write to the bucket" copyto note "$folder/trial"
store "delete from the bucket" deletefile "$folder/trial"`;

/**
 * Uploads the file `$1` under the name `$2` into the series `$3`. The schedule adds `$4`, the number to keep. A Job counts
 * as scheduled by the same signs as in `PRUNE_SCRIPT`. A receipt is deleted before its snapshot, and a scheduled file
 * without one goes once it is older than all that are kept.
 */
export const UPLOAD_SCRIPT = `${PRELUDE}
${CHECKED}
${REVISION_FUNCTION}
saved=$1 job=\${2%.db} folder=$STORE/$HOME_FOLDER/$3 keep=\${4:-} name=\${HOME_FOLDER#*/}
[ "$(head -c $(($(wc -c <"$saved") - 32)) "$saved" | sum_of)" = "$(tail -c 32 "$saved" | od -An -v -tx1 | tr -d ' \\n')" ] ||
  fail "the snapshot that etcd sent does not match its own hash"
store "list the bucket" lsf --files-only "$folder/" >names
file=$(date +%Y%m%dT%H%M%SZ)-$job.db
! grep -qxF "$file" names || fail "the bucket already has $file"
checked <names | sed -n 's/ scheduled$//p' >earlier

kind=manual
if [ -z "$keep" ]; then
  kind=before-change
elif echo "$job" | grep -qxE "$name-backup-[1-9][0-9]{7}"; then
  minute=\${job##*-}
  late=$(($(date +%s) / 60 - minute))
  last=$(sed -n 's/.*-\\([0-9]*\\)[.]db$/\\1/p' earlier | tail -n 1)
  if [ "$late" -ge -${EARLIEST_MINUTES} ] && [ "$late" -le ${LATEST_MINUTES} ] && [ "$minute" -ge "\${last:-0}" ]; then kind=scheduled; fi
fi

put "$saved" "$folder/$file"
echo "\${copy%% *}  $file" >receipt
store "write to the bucket" copyto receipt "$folder/$file.rev-$(revision_of "./$saved").$kind"
echo "Saved $HOME_FOLDER/$3/$file"

[ "$kind" = scheduled ] || exit 0
oldest=$({ tail -n $((keep - 1)) earlier; echo "$file"; } | sort | head -n 1)
grep -xE "${TIME}-$name-backup-[1-9][0-9]{7}[.]db" names | awk -v oldest="$oldest" '$0 < oldest' >old
for one in $(cat old); do
  receipt=$(grep -F "$one.rev-" names || true)
  case $receipt in
    "") ;;
    *.scheduled) store "delete an old snapshot" deletefile "$folder/$receipt" ;;
    *) continue ;;
  esac
  store "delete an old snapshot" deletefile "$folder/$one"
done`;

/**
 * Downloads the file `$1` as `$2`, and writes its own name to `$3`. It takes "latest" only from a single series, since
 * nothing says which of several holds the wanted data. A snapshot from before a change is never the latest, or a restore
 * that is run again would bring back the very data that it is to replace.
 */
export const FETCH_SCRIPT = `${PRELUDE}
${CHECKED}
file=$1 series=
[ "$file" != latest ] || file=$HOME_FOLDER/latest
latest_in() { sed -n "s|^$1/||p" names | checked | grep -v ' before-change$' | tail -n 1 | cut -d ' ' -f 1; }
if [ "\${file##*/}" = latest ]; then
  folder=\${file%/latest}
  if printf '%s\\n' "\${folder##*/}" | grep -qxE '${SERIES}'; then
    series=\${folder##*/} folder=\${folder%/*}
  fi
  store "list the bucket" lsf --files-only --recursive --max-depth 2 "$STORE/$folder/" >names
  series=\${series:-$(grep -E '^${SERIES}/' names | cut -d / -f 1 | sort -u)}
  count=$(echo "$series" | grep -c . || true)
  if [ "$count" -gt 1 ]; then
    choices=$(for one in $(echo "$series" | tail -n 6); do
      newest=$(latest_in "$one")
      if [ -n "$newest" ]; then printf ' "%s" (saved %s),' "$folder/$one/latest" "\${newest%%-*}"
      else printf ' "%s" (no snapshot),' "$folder/$one"; fi
    done)
    fail "$count etcds have used this name, such as one of another cluster or from before a restore, so the latest is ambiguous. Each folder is named after the time at which its etcd began. Choose among\${choices%,}"
  fi
  newest=$(latest_in "$series")
  [ -n "$newest" ] || fail "there is no checked snapshot in $folder/$series"
  file=$folder/$series/$newest
fi
found=$(store "list the bucket" lsf --files-only "$STORE/$file")
[ "$found" = "\${file##*/}" ] || fail "there is no file $file"
store "download $file" copyto "$STORE/$file" download
case $file in
  *.gz) gzip -dc <download >"$2" || fail "$file is not a whole gzip file"; rm download ;;
  *) mv download "$2" ;;
esac
printf %s "$file" >"$3"`;

/** Fails unless the bucket still has the snapshot before a change that is named `$1`. */
export const CONFIRMING_SCRIPT = `${PRELUDE}
${CHECKED}
store "list the bucket" lsf --files-only --recursive --max-depth 2 "$STORE/$HOME_FOLDER/" >names
sed 's|.*/||' names | checked | grep -qF -e "Z-$1 before-change" || fail "it is no longer there"`;

export const LISTING_SCRIPT = `${PRELUDE}
store "list the bucket" lsf --files-only --recursive --use-server-modtime --format tsp --separator ' ' "$STORE/$HOME_FOLDER/"`;
