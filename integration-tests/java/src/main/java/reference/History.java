package reference;

import com.google.gson.JsonElement;
import com.google.gson.JsonPrimitive;
import java.util.stream.Collectors;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.utils.TimeUtils;

/** Tags, branches and rollback. */
final class History {
    private History() {}

    /** The request's words are an action and its arguments. */
    static void change(Request request) throws Exception {
        FileStoreTable table = request.table();
        String[] words = request.text("words").split(" ");
        switch (words[0]) {
            case "tag" ->
                    table.createTag(
                            words[1],
                            Long.parseLong(words[2]),
                            words.length > 3 ? TimeUtils.parseDuration(words[3]) : null);
            case "auto-tag" -> table.newTagAutoManager().run();
            case "branch" -> table.createBranch(words[1], words[2]);
            case "fast-forward" -> table.fastForward(words[1]);
            case "rollback" -> table.rollbackTo(words[1]);
            default -> throw new IllegalArgumentException("unknown action " + words[0]);
        }
    }

    /** The columns of a table or system table, as in {@code CREATE TABLE}. */
    static JsonElement columns(Request request) throws Exception {
        return new JsonPrimitive(
                request.anyTable().rowType().getFields().stream()
                        .map(field -> "`" + field.name() + "` " + field.type().asSQLString())
                        .collect(Collectors.joining(", ")));
    }
}
