'use strict';

const assert = require('node:assert/strict');
const test = require('node:test');
const { applyFilter, filterNames } = require('../src/filters');

test('changes case', () => {
  assert.equal(applyFilter('Wen', 'upper'), 'WEN');
  assert.equal(applyFilter('Wen', 'lower'), 'wen');
});

test('escapes markup', () => {
  assert.equal(applyFilter('<b>R&D</b>', 'escape'), '&lt;b&gt;R&amp;D&lt;/b&gt;');
});

test('rejects an unknown filter', () => {
  assert.throws(() => applyFilter('Wen', 'shout'), /unknown filter: shout/);
});

test('lists the filters', () => {
  assert.deepEqual(filterNames(), ['escape', 'lower', 'upper']);
});
