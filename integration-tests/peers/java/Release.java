import java.math.BigDecimal;
import java.util.Map;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericArray;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.fs.Path;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.table.Table;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.RowKind;

/**
 * Uses only what every release since 0.4 has. It writes tables with that release's defaults, says
 * "written", and once it has read a line prints the keys and texts that they hold by then.
 */
public class Release {
    private static final String[] TABLES = {"log", "keyed", "wide"};

    public static void main(String[] arguments) throws Exception {
        Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(new Path(arguments[0])));
        catalog.createDatabase("db", true);
        for (String name : TABLES) {
            var schema = Schema.newBuilder().partitionKeys("part");
            schema.column("id", DataTypes.INT().notNull()).column("part", DataTypes.INT().notNull());
            schema.column("text", DataTypes.STRING()).column("seen", DataTypes.TIMESTAMP(6));
            if (name.equals("wide")) {
                schema.column("price", DataTypes.DECIMAL(9, 2));
                schema.column("tags", DataTypes.ARRAY(DataTypes.INT()));
            }
            if (!name.equals("log")) {
                schema.primaryKey("part", "id").options(Map.of("bucket", "2"));
            }
            catalog.createTable(Identifier.create("db", name), schema.build(), false);
            Table table = catalog.getTable(Identifier.create("db", name));
            commit(table, row(table, 1, "a"), row(table, 2, "b"), row(table, 3, null));
            if (name.equals("log")) {
                commit(table, row(table, 2, "c"));
            } else {
                GenericRow gone = row(table, 1, "a");
                gone.setRowKind(RowKind.DELETE);
                commit(table, row(table, 2, "c"), gone);
            }
        }
        System.out.println("written");
        System.in.read();
        catalog = CatalogFactory.createCatalog(CatalogContext.create(new Path(arguments[0])));
        for (String name : TABLES) {
            var builder = catalog.getTable(Identifier.create("db", name)).newReadBuilder();
            try (var rows = builder.newRead().createReader(builder.newScan().plan())) {
                rows.forEachRemaining(row -> {
                    Object text = row.isNullAt(2) ? null : row.getString(2);
                    var seen = row.getTimestamp(3, 6).toLocalDateTime();
                    System.out.println("row " + name + " " + row.getInt(0) + " " + text + " " + seen);
                });
            }
        }
        System.exit(0);
    }

    private static GenericRow row(Table table, int id, String text) {
        var row = new GenericRow(table.rowType().getFieldCount());
        row.setField(0, id);
        row.setField(1, id % 2);
        row.setField(2, BinaryString.fromString(text));
        row.setField(3, Timestamp.fromEpochMillis(86_400_123L, 456_000));
        if (row.getFieldCount() > 4) {
            row.setField(4, Decimal.fromBigDecimal(new BigDecimal("-1.25"), 9, 2));
            row.setField(5, new GenericArray(new Integer[] {id, null}));
        }
        return row;
    }

    private static void commit(Table table, GenericRow... rows) throws Exception {
        var builder = table.newBatchWriteBuilder();
        try (var write = builder.newWrite();
                var commit = builder.newCommit()) {
            for (GenericRow row : rows) {
                write.write(row);
            }
            commit.commit(write.prepareCommit());
        }
    }
}
