import android.content.res.AssetManager;
import com.example.Model;

/** Uses the example as an activity would. The squares of these values overflow fp16. */
public final class App {
  public static void main(String[] arguments) {
    if (!Model.load(new AssetManager())) System.exit(1);
    final float[] result = Model.run(new float[] {1000, 2000, 3000, 4000});
    System.out.printf(java.util.Locale.ROOT, "%.2f %.2f %s", result[0], result[3], Model.fusions());
    Model.unload();
  }
}
