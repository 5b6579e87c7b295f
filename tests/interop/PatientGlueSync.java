import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import org.apache.hadoop.conf.Configuration;
import org.apache.hudi.aws.sync.AwsGlueCatalogSyncTool;
import software.amazon.awssdk.services.glue.GlueAsyncClient;

/** Hudi 0.14.0 does not wait for its UpdateTable calls, and so loses some. Here each call waits. */
public class PatientGlueSync extends AwsGlueCatalogSyncTool {
  public PatientGlueSync(Properties settings, Configuration hadoop) throws Exception {
    super(settings, hadoop);
    var field = syncClient.getClass().getDeclaredField("awsGlue");
    field.setAccessible(true);
    Object client = field.get(syncClient);
    InvocationHandler waiting =
        (proxy, method, arguments) -> {
          Object result = method.invoke(client, arguments);
          if (result instanceof CompletableFuture<?> call) call.exceptionally(error -> null).join();
          return result;
        };
    Class<?>[] kinds = {GlueAsyncClient.class};
    field.set(syncClient, Proxy.newProxyInstance(getClass().getClassLoader(), kinds, waiting));
  }
}
