# Prints what a `git push` would send, in sections. It runs in the read-only sandbox, in the push's folder.
#
# Git itself reads the refspecs and the push settings, in a dry run against a stand-in for the remote. The stand-in
# is a bare repository that borrows the real one's objects, and has its remote-tracking refs as branches. Commits are
# shown from there too, where none of the real repository's attributes, drivers or replacements apply.
#
# Given: mark, user_home, remote, guess, show_work, max_commits, max_bytes, and the lists settings, options, refspecs
# and deletions.

export GIT_OPTIONAL_LOCKS=0 GIT_ALLOW_PROTOCOL=file GIT_NO_REPLACE_OBJECTS=1 LC_ALL=C
section() { printf '\n%s %s\n' "$mark" "$1"; }
real() { HOME=$user_home git -c core.fsmonitor=false -c core.quotePath=false --no-pager "${settings[@]}" "$@"; }
standin() { git --git-dir="$tmp/remote" -c core.quotePath=false --no-pager "$@"; }

tmp=$(mktemp -d) || exit 1
exec 2>"$tmp/errors"
trap 'section errors; head -c 2000 "$tmp/errors"; rm -rf "$tmp"' EXIT

format=$(real rev-parse --show-object-format) || exit 1
git init --quiet --bare --template= --object-format="$format" "$tmp/remote" || exit 1
realpath "$(real rev-parse --git-path objects)" >"$tmp/remote/objects/info/alternates" || exit 1
cp "$(real rev-parse --git-path shallow)" "$tmp/remote/" 2>/dev/null

# Find the remote as git does.
branch=$(real branch --show-current)
mapfile -t remotes < <(real remote)
upstream=$(real config "branch.$branch.remote")
[[ -z $upstream && ${#remotes[@]} == 1 ]] && upstream=${remotes[0]}
: "${upstream:=origin}"
: "${remote:=$(real config "branch.$branch.pushRemote" || real config remote.pushDefault || echo "$upstream")}"
section remote
printf '%s\n' "$remote"

section addresses
tracked=
if real remote get-url --push --all -- "$remote" 2>/dev/null; then
	tracked=$remote
else
	real -c "remote.$mark.url=$remote" remote -v | sed -n "s/^$mark\t\(.*\) (push)\$/\1/p"
	for name in "${remotes[@]}"; do
		[[ $(real config "remote.$name.url") == "$remote" ]] && tracked=$name
	done
fi
section "fetched from"
[[ $tracked ]] && real remote get-url -- "$tracked"

# Give the stand-in the branches that the remote is known to have.
declare -A known
if [[ $tracked ]]; then
	while read -r id ref symbolic; do
		[[ $symbolic ]] || known[refs/heads/${ref#"refs/remotes/$tracked/"}]=$id
	done < <(real for-each-ref --format='%(objectname) %(refname) %(symref)' "refs/remotes/$tracked/")
fi
section "known branches"
echo "${#known[@]}"
for ref in "${!known[@]}"; do echo "create $ref ${known[$ref]}"; done | standin update-ref --stdin || exit 1

# Git deletes by a short name only what the remote has.
for name in "${deletions[@]}"; do
	[[ $name == refs/* || ${known[refs/heads/$name]} ]] && continue
	kind=heads
	real show-ref --quiet --verify "refs/tags/$name" && kind=tags
	standin update-ref "refs/$kind/$name" "$(real rev-parse HEAD)"
done

# The stand-in gets the remote's settings under a name that the repository's config cannot know.
as_remote=(-c "remote.$mark.url=$tmp/remote" -c push.negotiate=false)
for key in push mirror; do
	while read -r value; do
		as_remote+=(-c "remote.$mark.$key=$value")
	done < <(real config --get-all "remote.$remote.$key")
done
[[ $branch && $remote == "$upstream" ]] && as_remote+=(-c "branch.$branch.remote=$mark")
if [[ -z $guess ]]; then
	real "${as_remote[@]}" push --dry-run --porcelain --no-verify --no-signed --recurse-submodules=no \
		"${options[@]}" -- "$mark" "${refspecs[@]}" >"$tmp/plan" 2>"$tmp/refusal"
	refused=$?
fi
grep $'^.\t' "$tmp/plan" >"$tmp/updates" 2>/dev/null
if [[ $refused -gt 0 && ! -s $tmp/updates ]]; then
	section refusal
	head -n 1 "$tmp/refusal" | sed "s/$mark/the remote/g"
	guess=yes
fi

# Each line of refs is a flag of `git push --porcelain`, the remote's ref, and its old and new ids.
section refs
touch "$tmp/outgoing" "$tmp/dropped" "$tmp/tips"
cut -f 2 "$tmp/updates" | sed 's/:[^:]*$//' | real cat-file --batch-check='%(objectname)' >"$tmp/ids"
while IFS=$'\t' read -r flag refspec _ && read -r new <&3; do
	ref=${refspec##*:}
	old=${known[$ref]}
	[[ $new == *missing ]] && new=
	printf '%s\t%s\t%s\t%s\n' "$flag" "$ref" "$old" "$new"
	if [[ -z $new || $new == "$old" ]]; then
		continue
	elif [[ -z $old ]]; then
		echo "$new" >>"$tmp/tips"
	else
		standin rev-list "$new" "^$old" >>"$tmp/outgoing" || exit 1
		[[ $flag == + ]] && standin rev-list "$old" "^$new" >>"$tmp/dropped"
	fi
done <"$tmp/updates" 3<"$tmp/ids"
[[ $guess ]] && real rev-parse --quiet --verify HEAD >>"$tmp/tips"
if [[ -s $tmp/tips ]]; then
	for id in "${known[@]}"; do echo "^$id"; done >>"$tmp/tips"
	standin rev-list --stdin <"$tmp/tips" >>"$tmp/outgoing" || exit 1
fi

log() { head -n "$max_commits" "$tmp/$1" | standin log --no-walk=unsorted --stdin "${@:2}"; }
for list in outgoing dropped; do
	[[ -s $tmp/$list ]] || continue
	section "$list count"
	sort -u "$tmp/$list" | wc -l
	section "$list"
	log "$list" --format='%H%x00%an%x00%s' || exit 1
done
if [[ -s $tmp/outgoing ]]; then
	section diff
	log outgoing --patch --cc --root --no-decorate --no-ext-diff --no-textconv | head -c "$max_bytes"
fi

if [[ $show_work && $(real rev-parse --is-inside-work-tree) == true ]]; then
	base=$(real rev-parse --quiet --verify HEAD || real hash-object -t tree /dev/null)
	section uncommitted
	real diff --no-ext-diff --no-textconv --no-color --no-relative --submodule=short "$base" -- | head -c "$max_bytes"
	section untracked
	real ls-files --others --exclude-standard --full-name -- :/ | head -c "$max_bytes"
fi
exit 0
