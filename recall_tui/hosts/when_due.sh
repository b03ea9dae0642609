# Runs a hook's command only if something may be due to the session that its input names, so that
# other sessions start no Python. `store/live_state.py` describes the files.
#
#     when_due.sh TEST STORE COMMAND...    TEST is -e or -s, and is applied to the session's file
test=$1
export RECALL_HOME="${RECALL_HOME:-$2}"
shift 2
input=$(cat)
for file in "$RECALL_HOME"/live/due/*; do
    name=${file##*/}
    case $input in *"/$name.jsonl\""*) [ "$test" "$file" ] || continue ;; *) continue ;; esac
    # While the host's extension is on the session, that puts everything into the request.
    attached=$RECALL_HOME/live/attached/$name
    [ -f "$attached" ] && kill -0 "$(sed -n 's/.*"pid": *\([0-9]*\).*/\1/p' "$attached")" && continue
    printf %s "$input" | "$@"
    exit
done
