// The scripts that name and delete snapshot files. etcd's image has no program that can, so they run in a second image.

import { REVISION_FUNCTION } from "./read-revision";

/**
 * Gives the file `$1`, which the pod has saved under its own name, the name `$2`. A file that had this name stays, with
 * the time at which it was saved added to its name.
 */
export const NAMING_SCRIPT = `set -e
set_aside() {
  [ -e "$1" ] || return 0
  aside="\${1%.db}-saved-$(date -u -r "$1" +%Y%m%dT%H%M%SZ)"
  while [ -e "$aside.db" ]; do aside="$aside-b"; done
  mv "$1" "$aside.db"
}
set_aside "$2"
mv "$1" "$2"`;

/** A Job is made late if the controller was down or the schedule suspended, but by less than a monthly schedule's gap. */
export const LATEST_MINUTES = 32 * 24 * 60;
/** The volume's clock may be behind the controller's. */
export const EARLIEST_MINUTES = 60;

/**
 * Runs only after a successful save. Further arguments are the lockserver's name, the number to keep, and the time in
 * epoch seconds at which the present data began. Older files are of earlier data, and stay.
 *
 * A pod cannot see who made its Job. But the schedule names a Job after the minute for which it was due, and these
 * minutes only rise. So a file counts as scheduled if its number is such a minute, given when the file was saved.
 */
export const PRUNE_SCRIPT = `file=$2 name=$3 keep=$4 since=$5
if [ "$file" = "$name-latest.db" ]; then
  echo "Error: $file is the link to the last snapshot. This one is saved as $1. Give the Job another name."
  exit 1
fi
${NAMING_SCRIPT}
[ -L "$name-latest.db" ] || set_aside "$name-latest.db"
ln -sf "$file" "$name-latest.db"
scheduled=$(
  ls | grep -E "^$name-backup-[1-9][0-9]{7}\\.db$" | while read -r one; do echo "$(date -r "$one" +%s) $one"; done | sort | {
    last=0
    while read -r saved one; do
      minute=\${one##*-}
      minute=\${minute%.db}
      late=$((saved / 60 - minute))
      [ "$saved" -gt "$since" ] && [ "$minute" -gt "$last" ] || continue
      [ "$late" -ge -${EARLIEST_MINUTES} ] && [ "$late" -le ${LATEST_MINUTES} ] || continue
      last=$minute
      echo "$one"
    done
  }
)
echo "$scheduled" | grep -qxF "$file" || exit 0
echo "$scheduled" | sort -r | sed "1,\${keep}d" | while read -r one; do [ "$one" = "$file" ] || rm -f "$one"; done
find . -maxdepth 1 -name "$name-backup-*.db.part" -mmin +120 -exec rm -f {} +`;

export const GUNZIP_SCRIPT = 'gzip -dc <"$1" >"$2"';

/** Prints each file's time, size, revision and path. A file that is neither a snapshot nor gzipped is left out. */
export const LISTING_SCRIPT = `${REVISION_FUNCTION}
find . -name lost+found -prune -o ! -type d ! -name '*.part' ! -name '*.partial' -print | while IFS= read -r file; do
  revision=$(revision_of "$file")
  case $revision:$file in :*.gz | [0-9]*) printf '%s %s %s\\n' "$(stat -L -c '%Y %s' "$file")" "$revision" "$file" ;; esac
done`;
