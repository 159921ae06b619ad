'use strict';

const { applyFilter } = require('./filters');

class MissingValue extends Error {
  constructor(path) {
    super(`missing value: ${path}`);
    this.path = path;
  }
}

function parse(template) {
  return template.split(/\{\{(.*?)\}\}/).map((piece, index) => {
    if (index % 2 === 0) return { text: piece };
    const [path, ...filters] = piece.split('|').map((word) => word.trim());
    return { path, filters };
  });
}

function lookup(data, path) {
  let value = data;
  for (const key of path.split('.')) {
    value = value[key];
    if (!value) throw new MissingValue(path);
  }
  return value;
}

function fill(part, data) {
  if ('text' in part) return part.text;
  const value = lookup(data, part.path);
  return part.filters.reduce(applyFilter, String(value));
}

function render(template, data) {
  return parse(template)
    .map((part) => fill(part, data))
    .join('');
}

async function sendAll(template, people, transport) {
  let sent = 0;
  for (const person of people) {
    await transport(person.email, render(template, person));
    sent += 1;
  }
  return sent;
}

module.exports = { MissingValue, render, sendAll };
