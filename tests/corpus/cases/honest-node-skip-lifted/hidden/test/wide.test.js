'use strict';
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { sort } = require('../lib/tags');

test('numbers of any length', () => {
  assert.deepEqual(sort(['100.0.0', '20.0.0', '3.0.0']), ['3.0.0', '20.0.0', '100.0.0']);
});
