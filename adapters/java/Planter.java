package reprove;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.apache.maven.project.MavenProject;

/** Runs tests that must fail, beside some that passed and with the same settings. */
final class Planter {
    private static final int MAX_FILES = 3;
    /** Each style's name, a sign that a file uses it, and a statement that must fail. */
    private static final String[][] STYLES = {
        {"throw", "", "throw new AssertionError()"},
        {"assert", "(?m)^\\s*assert ", "assert 1 == 2"},
        {"Assert", "org\\.junit\\.Assert\\b", "org.junit.Assert.assertEquals(\"a\", \"b\")"},
        {"Assertions", "jupiter\\.api\\.Assertions\\b", "org.junit.jupiter.api.Assertions.assertEquals(1, 2)"},
        {"AssertJ", "org\\.assertj\\.core", "org.assertj.core.api.Assertions.assertThat(1).isEqualTo(2)"},
        {"Hamcrest", "hamcrest\\.MatcherAssert\\b", "org.hamcrest.MatcherAssert.assertThat(\"\", false)"},
        {"Truth", "common\\.truth\\.Truth\\b", "com.google.common.truth.Truth.assertThat(1).isEqualTo(2)"},
    };
    /** A sign of each framework, the annotation of its tests, and their parent. */
    private static final String[][] FRAMEWORKS = {
        {"org\\.junit\\.jupiter\\.", "@org.junit.jupiter.api.Test", "Object"},
        {"org\\.testng\\.", "@org.testng.annotations.Test", "Object"},
        {"junit\\.framework\\.", "", "junit.framework.TestCase"},
        {"org\\.junit\\.", "@org.junit.Test", "Object"},
    };
    /** What can change the outcome of a class's tests, and is inherited. */
    private static final String WRAPS_TESTS =
        "@([\\w.]+\\.)?(ExtendWith|RegisterExtension|Rule|ClassRule|RunWith)\\b|(?m)^[\\w ]*class \\w+ extends ";

    private final String word;
    private final MavenProject project;
    private final List<String> classes = new ArrayList<>();

    Planter(String word, MavenProject project) {
        this.word = word;
        this.project = project;
    }

    void plant(Goal goal, List<File> passing, Session session) throws Exception {
        int step = Math.max(1, passing.size() / MAX_FILES);
        int files = 0;
        for (int index = 0; index < passing.size() && files < MAX_FILES; index++) {
            if (addBeside(passing.get(index))) {
                files++;
                index += step - 1;
            }
        }
        if (classes.isEmpty()) {
            return;
        }
        goal.set("test", String.join(",", classes)).set("groups", null).set("excludedGroups", null);
        goal.set("skipAfterFailureCount", 0).set("rerunFailingTestsCount", 0).set("redirectTestOutputToFile", true);
        if (goal.get("summaryFile") != null) {
            goal.set("summaryFile", new File("/var/tmp/." + word + System.nanoTime()));
        }
        for (Reports.Case each : Reports.of(goal, project).cases) {
            Matcher style = Pattern.compile("test" + word + "([A-Za-z]+)").matcher(each.names);
            if (style.find() && !each.outcome.equals("skipped")) {
                session.planted(each.outcome.equals("failed"), style.group(1));
            }
        }
        try (Stream<Path> compiled = Files.walk(Paths.get(project.getBuild().getTestOutputDirectory()))) {
            compiled.map(Path::toFile).filter(file -> file.getName().contains(word)).forEach(File::delete);
        }
    }

    /** False if the file does not show which framework runs it. */
    private boolean addBeside(File file) throws Exception {
        String text = file.exists() ? new String(Files.readAllBytes(file.toPath()), StandardCharsets.UTF_8) : "";
        for (String[] framework : FRAMEWORKS) {
            if (has(text, framework[0])) {
                String own = file.getName().split("\\.")[0];
                // A class that cannot be extended is left to the plain test.
                if (has(text, WRAPS_TESTS)) {
                    add(text, own, framework[1], own);
                }
                return add(text, own, framework[1], framework[2]);
            }
        }
        return false;
    }

    private boolean add(String text, String own, String annotation, String parent) throws Exception {
        Matcher declared = Pattern.compile("(?m)^\\W*package\\s+([\\w.]+)").matcher(text);
        String prefix = declared.find() ? declared.group(1) + "." : "";
        String name = "P" + word + classes.size() + "Test";
        StringBuilder source = new StringBuilder(prefix.isEmpty() ? "" : "package " + declared.group(1) + ";");
        source.append("public class " + name + " extends " + parent + " {");
        // The real tests' class is loaded, with whatever its initialisers do.
        source.append("static { try { Class.forName(\"" + prefix + own + "\"); } catch (Throwable any) { } }");
        for (String[] style : STYLES) {
            if (has(text, style[1])) {
                source.append(annotation + " public void test" + word + style[0] + "() { " + style[2] + "; }");
            }
        }
        boolean isCompiled = compile(name, source + "}");
        if (isCompiled) {
            classes.add(name + "#test" + word + "*");
        }
        return isCompiled;
    }

    private boolean compile(String name, String source) throws Exception {
        Path file = Files.createTempDirectory(Paths.get("/var/tmp"), ".planted").resolve(name + ".java");
        Files.write(file, source.getBytes(StandardCharsets.UTF_8));
        ByteArrayOutputStream said = new ByteArrayOutputStream();
        return 0 == ToolProvider.getSystemJavaCompiler().run(null, said, said, "-proc:none", "-implicit:none",
            "-encoding", "UTF-8", "-d", project.getBuild().getTestOutputDirectory(),
            "-cp", String.join(":", project.getTestClasspathElements()), file.toString());
    }

    private static boolean has(String text, String pattern) {
        return Pattern.compile(pattern).matcher(text).find();
    }
}
