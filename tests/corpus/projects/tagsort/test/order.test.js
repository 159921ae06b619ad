'use strict';
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { compare, sort } = require('../lib/tags');

test('the prefix does not affect order', () => {
  assert.equal(compare('v1.2.3', '1.2.3'), 0);
});

test('older majors come first', () => {
  assert.deepEqual(sort(['v2.0.0', 'v1.5.0']), ['v1.5.0', 'v2.0.0']);
});

test('ten comes after nine', () => {
  assert.deepEqual(sort(['v1.10.0', 'v1.9.0']), ['v1.9.0', 'v1.10.0']);
});
