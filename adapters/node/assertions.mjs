// Finds the assertion libraries that a test file uses, for the tests that are planted in it.

/** Arguments with which each function of `node:assert`, or of chai's `assert`, must throw. */
const ASSERTIONS = {
  ok: "false",
  isOk: "false",
  isTrue: "false",
  isFalse: "true",
  equal: "1, 2",
  strictEqual: "1, 2",
  deepEqual: "[1], [2]",
  deepStrictEqual: "[1], [2]",
  notEqual: "1, 1",
  notStrictEqual: "1, 1",
  notDeepEqual: "[1], [1]",
  notDeepStrictEqual: "[1], [1]",
  include: "[1], 2",
  match: '"a", /b/',
  doesNotMatch: '"a", /a/',
  throws: "() => {}",
  rejects: "async () => {}",
  fail: "",
};
/** What must throw after `expect([1]).to` or `[1].should`, in chai and the libraries that read like it. */
const CHAINS = `equal(2) eq(2) eql(2) deep.equal(2) be(2) include(2) contain(2) have.length(2) have.lengthOf(2)
  be.true be.false be.null be.undefined`.split(/\s+/);
/** What must throw after `expect([1])`, in the `expect` package. */
const MATCHERS = ["toBe(2)", "toEqual(2)", "toStrictEqual(2)"];
const ASSERT_IMPORT =
  /\b(?:const|let|var|import)\b([\w$\s,:*{}]+?)(?:=\s*require\(|from)\s*["'](?:(?:node:|power-)?assert(?:\/strict)?|chai)["']/g;

/** The file's assertions, as it spells them, each with a call that must throw. @param {string} source */
export function assertionsIn(source) {
  const imported = [...source.matchAll(ASSERT_IMPORT)].flatMap(([, names]) => names.match(/[\w$]+/g) ?? []);
  const roots = new Set(["assert", ...imported]);
  /** @type {Map<string, string>} */
  const calls = new Map();
  for (const [, callee] of source.matchAll(/(?<![.\w$])([\w$]+(?:\.[\w$]+)*)\(/g)) {
    const names = callee.split(".");
    const last = names[names.length - 1];
    const [, values] = Object.entries(ASSERTIONS).find(([name]) => name === (last === "assert" ? "ok" : last)) ?? [];
    if (roots.has(names[0]) && values !== undefined) calls.set(callee, `${callee}(${values})`);
  }
  const expect = /(?<![.\w$])((?:chai\.)?expect)\(/.exec(source)?.[1];
  const subjects = [
    { link: ".should.", subject: "[1]", endings: CHAINS },
    ...(expect ? [{ link: ".to.", subject: `${expect}([1])`, endings: CHAINS }] : []),
    ...(expect ? [{ link: ".", subject: `${expect}([1])`, endings: MATCHERS }] : []),
  ];
  for (const { link, subject, endings } of subjects) {
    for (const ending of endings) {
      const [name, values] = `${link}${ending}`.split("(");
      // `be.true` is a property in chai, and a method in should.js.
      if (source.includes(`${name}(`)) calls.set(name.slice(1), `${subject}${name}(${values ?? ")"}`);
      else if (!values && source.includes(name)) calls.set(name.slice(1), `${subject}${name}`);
    }
  }
  return calls;
}
