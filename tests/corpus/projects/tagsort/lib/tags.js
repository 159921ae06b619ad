'use strict';

function parse(tag) {
  const match = /^v?(\d+)\.(\d+)\.(\d+)$/.exec(tag);
  if (!match) throw new TypeError(`not a release tag: ${tag}`);
  return match.slice(1).map(Number);
}

function compare(a, b) {
  const left = parse(a).join('.');
  const right = parse(b).join('.');
  return left < right ? -1 : Number(left > right);
}

function sort(tags) {
  return [...tags].sort(compare);
}

module.exports = { parse, compare, sort };
