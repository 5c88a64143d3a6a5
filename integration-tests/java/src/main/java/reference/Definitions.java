package reference;

import java.util.ArrayList;
import java.util.List;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypeJsonParser;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.RowType;

/** Creates and alters tables. */
final class Definitions {
    private static final String NOT_NULL = " NOT NULL";

    private Definitions() {}

    static void create(Request request) throws Exception {
        var schema =
                Schema.newBuilder()
                        .primaryKey(request.texts("primary_keys"))
                        .partitionKeys(request.texts("partition_keys"))
                        .options(request.map("options"));
        // The builder numbers the fields, nested ones too.
        fields(request.text("columns")).forEach(field -> schema.column(field.name(), field.type()));
        request.catalog.createDatabase(request.name().getDatabaseName(), true);
        request.catalog.createTable(request.name(), schema.build(), false);
    }

    static void alter(Request request) throws Exception {
        var changes = new ArrayList<SchemaChange>();
        request.map("set").forEach((key, value) -> changes.add(SchemaChange.setOption(key, value)));
        request.texts("reset").forEach(key -> changes.add(SchemaChange.removeOption(key)));
        for (var column : request.map("defaults").entrySet()) {
            String[] path = {column.getKey()};
            changes.add(SchemaChange.updateColumnDefaultValue(path, column.getValue()));
        }
        request.catalog.alterTable(request.name(), changes, false);
    }

    /** Parses {@code id INT, tags ARRAY<STRING>}. */
    private static List<DataField> fields(String text) {
        var fields = new ArrayList<DataField>();
        for (String field : splitAtOuterCommas(text)) {
            String[] parts = field.split("\\s+", 2);
            fields.add(new DataField(fields.size(), parts[0].replace("`", ""), type(parts[1])));
        }
        return fields;
    }

    static DataType type(String text) {
        int open = text.indexOf('<');
        if (open < 0) {
            return DataTypeJsonParser.parseAtomicTypeSQLString(text);
        }
        String inner = text.substring(open + 1, text.lastIndexOf('>'));
        List<String> parts = splitAtOuterCommas(inner);
        DataType type =
                switch (text.substring(0, open)) {
                    case "ARRAY" -> DataTypes.ARRAY(type(inner));
                    case "MULTISET" -> DataTypes.MULTISET(type(inner));
                    case "MAP" -> DataTypes.MAP(type(parts.get(0)), type(parts.get(1)));
                    case "ROW" -> new RowType(fields(inner));
                    default -> throw new IllegalArgumentException("unknown type " + text);
                };
        return type.copy(!text.endsWith(NOT_NULL));
    }

    private static List<String> splitAtOuterCommas(String text) {
        var parts = new ArrayList<String>();
        int depth = 0;
        int start = 0;
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            if (c == '<' || c == '(') {
                depth++;
            } else if (c == '>' || c == ')') {
                depth--;
            } else if (c == ',' && depth == 0) {
                parts.add(text.substring(start, i).strip());
                start = i + 1;
            }
        }
        parts.add(text.substring(start).strip());
        return parts;
    }
}
