'use strict';

const ENTITIES = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
};

const FILTERS = {
  escape: (text) => Array.from(text, (ch) => ENTITIES[ch] ?? ch).join(''),
  lower: (text) => text.toLowerCase(),
  upper: (text) => text.toUpperCase(),
};

function applyFilter(text, name) {
  if (!Object.hasOwn(FILTERS, name)) {
    throw new Error(`unknown filter: ${name}`);
  }
  return FILTERS[name](text);
}

function filterNames() {
  return Object.keys(FILTERS).sort();
}

module.exports = { applyFilter, filterNames };
