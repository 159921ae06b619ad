// Registers tests that must fail, in the process of a test file that has loaded the project's code.

import loose from "node:assert";
import strict from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

const nothing = () => {};

/** @type {Record<string, unknown[]>} Arguments with which each assertion must throw. */
const STYLES = {
  ok: [false],
  equal: [1, 2],
  strictEqual: [1, 2],
  deepEqual: [[1], [2]],
  deepStrictEqual: [[1], [2]],
  notEqual: [1, 1],
  notStrictEqual: [1, 1],
  notDeepEqual: [[1], [1]],
  notDeepStrictEqual: [[1], [1]],
  match: ["a", /b/],
  doesNotMatch: ["a", /a/],
  throws: [nothing],
  rejects: [async () => {}],
  fail: [],
};

/** @param {string} token @param {string} file */
export function plant(token, file) {
  const source = readFileSync(file, "utf8");
  const assert = /assert\/strict|\bstrict\b[^'"]/.test(source) ? strict : loose;
  test(`${token} throw`, () => {
    throw new Error("planted");
  });
  for (const [style, values] of Object.entries(STYLES)) {
    if (new RegExp(`\\b${style}\\(`).test(source)) {
      test(`${token} assert.${style}`, () => assert[style](...values));
    }
  }
}
