'use strict';
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { parse } = require('../lib/tags');

test('parse reads three numbers', () => {
  assert.deepEqual(parse('v2.0.11'), [2, 0, 11]);
});

test('parse refuses a branch name', () => {
  assert.throws(() => parse('main'), TypeError);
});
