// Reads a snapshot's revision in a shell. `etcdutl snapshot status` prints the same number, but etcd's image has no shell
// that could run it on each file or pass its output on, and it reads the whole file for a hash.

/**
 * Defines `revision_of FILE`, which prints nothing unless the file is a bbolt database. The revision is the start of the
 * last key in the bucket "key". A page has its kind at byte 8, the number of its entries at 10, and from 16 on 16 bytes
 * for each entry. The first page has the size of a page at 24, and the number of the root page at 32.
 */
export const REVISION_FUNCTION = `int() { echo $(($(od -An -tu"$2" -j "$1" -N "$2" "$db"))); }
hex() { od -An -tx1 -j "$1" -N "$2" "$db" | tr -d ' \\n'; }
is_branch() { [ "$(int $(($1 + 8)) 2)" = 1 ]; }
end_of() { echo $(($1 + 16 + 16 * $(int $(($1 + 10)) 2))); }
child_at() { echo $(($(int $(($1 + 8)) 8) * page_size)); }
key_at() { echo $(($1 + $(int $(($1 + 4)) 4))); }
key_bucket() (
  [ "$2" -lt 4 ] || exit 0
  for entry in $(seq $(($1 + 16)) 16 $(($(end_of "$1") - 16)) | head -n 200); do
    if is_branch "$1"; then key_bucket "$(child_at "$entry")" $(($2 + 1))
    elif [ "$(int $((entry + 8)) 4)" = 3 ] && [ "$(hex "$(key_at "$entry")" 3)" = 6b6579 ]; then echo $(($(key_at "$entry") + 3))
    fi
  done
)
revision_of() (
  db=$1
  [ "$(hex 16 4)" = edda0ced ] || exit 0
  page_size=$(int 24 4)
  bucket=$(key_bucket $(($(int 32 8) * page_size)) 0)
  [ -n "$bucket" ] || exit 0
  page=$(($(int "$bucket" 8) * page_size))
  [ "$page" != 0 ] || page=$((bucket + 16))
  for _ in $(seq 32); do
    last=$(($(end_of "$page") - 16))
    if [ "$last" = "$page" ]; then echo 0; exit; fi
    if ! is_branch "$page"; then echo $((0x$(hex "$(key_at "$last")" 8))); exit; fi
    page=$(child_at "$last")
  done
) 2>/dev/null`;
