import com.fasterxml.jackson.databind.ObjectMapper;
import io.trino.plugin.hudi.HudiPlugin;
import io.trino.testing.StandaloneQueryRunner;
import io.trino.testing.TestingSession;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Scanner;

/** Runs Trino with its Hudi connector. Answers each line of SQL with a line of JSON. */
public class Trino {
  public static void main(String[] arguments) throws Exception {
    PrintStream answers = new PrintStream(System.out, true, "UTF-8");
    System.setOut(System.err);
    var trino = new StandaloneQueryRunner(TestingSession.testSessionBuilder().build());
    trino.installPlugin(new HudiPlugin());
    var json = new ObjectMapper();
    for (var lines = new Scanner(System.in, "UTF-8"); lines.hasNextLine(); ) {
      try {
        var result = trino.execute(lines.nextLine());
        var rows = new ArrayList<Map<String, Object>>();
        for (var row : result.getMaterializedRows()) {
          var named = new LinkedHashMap<String, Object>();
          for (String name : result.getColumnNames()) named.put(name, row.getField(named.size()));
          rows.add(named);
        }
        answers.println(json.writeValueAsString(Map.of("rows", rows)));
      } catch (RuntimeException error) {
        error.printStackTrace();
        answers.println(json.writeValueAsString(Map.of("error", error.toString())));
      }
    }
    System.exit(0);
  }
}
