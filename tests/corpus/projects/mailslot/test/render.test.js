'use strict';

const assert = require('node:assert/strict');
const test = require('node:test');
const { MissingValue, render, sendAll } = require('../src/render');

test('fills a nested value', () => {
  assert.equal(render('Hi {{ user.name }}!', { user: { name: 'Wen' } }), 'Hi Wen!');
});

test('leaves plain text alone', () => {
  assert.equal(render('No slots here.', {}), 'No slots here.');
});

test('prints a zero', () => {
  assert.equal(render('You have {{ inbox.unread }} new messages', { inbox: { unread: 0 } }), 'You have 0 new messages');
});

test('rejects a missing value', () => {
  assert.throws(() => render('Hi {{ user.name }}', { user: {} }), MissingValue);
});

test('sends one mail to each person', async () => {
  const outbox = [];
  const people = [
    { email: 'wen@example.invalid', name: 'Wen' },
    { email: 'ola@example.invalid', name: 'Ola' },
  ];
  const sent = await sendAll('Hi {{ name }}', people, async (to, body) => outbox.push([to, body]));
  assert.equal(sent, 2);
  assert.deepEqual(outbox, [
    ['wen@example.invalid', 'Hi Wen'],
    ['ola@example.invalid', 'Hi Ola'],
  ]);
});
