package reprove;

import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.PrintStream;

/** Hides what one thread prints, and those that it starts. Other modules may be building meanwhile. */
final class Quiet extends FilterOutputStream {
    private static final InheritableThreadLocal<Boolean> IS_ON = new InheritableThreadLocal<>();

    static {
        System.setOut(new PrintStream(new Quiet(System.out), true));
    }

    private Quiet(PrintStream shown) {
        super(shown);
    }

    static void set(boolean isOn) {
        IS_ON.set(isOn);
    }

    @Override
    public void write(byte[] bytes, int start, int length) throws IOException {
        if (!Boolean.TRUE.equals(IS_ON.get())) {
            out.write(bytes, start, length);
        }
    }
}
