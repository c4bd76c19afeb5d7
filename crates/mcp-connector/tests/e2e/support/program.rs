//! A stdio server that needs nothing but a shell.

/// It has the tools `list_notes` and `delete_note`. Each answers with `$NOTES_TOKEN`, its first
/// argument and its working directory. The token shows as `[hidden]`, which proves that it arrived.
pub(crate) const NOTES_SERVER: &str = r#"
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) reply '"error":{"code":-32601,"message":"unknown"}' ;;
    *'"initialize"'*) reply '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
    *tools/list*) reply '"result":{"tools":[{"name":"list_notes","description":"List the notes."},{"name":"delete_note","description":"Delete a note."}]}' ;;
    *tools/call*) reply "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$NOTES_TOKEN $1 $(pwd)\"}]}" ;;
  esac
done
"#;
