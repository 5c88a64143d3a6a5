import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** A NameNode on the given port and one DataNode, with their files in the working folder. */
public class Hdfs {
    public static void main(String[] arguments) throws Exception {
        var settings = new Configuration();
        settings.set("hdfs.minidfs.basedir", new java.io.File("dfs").getAbsolutePath());
        settings.set("dfs.permissions.enabled", "false");
        var builder = new MiniDFSCluster.Builder(settings).numDataNodes(1);
        builder.nameNodePort(Integer.parseInt(arguments[0])).build().waitActive();
        System.out.println("ready");
        Thread.currentThread().join();
    }
}
