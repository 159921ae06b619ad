//! JSON Schema ignores a keyword that it does not know, so a misspelt condition would hold of everything.

use serde_json::Value;

/// Each has a schema, or a list of them.
const APPLICATORS: &str = "additionalItems additionalProperties allOf anyOf contains contentSchema else if items not \
    oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties";
/// Each maps names to schemas.
const MAPS: &str = "$defs definitions dependencies dependentSchemas patternProperties properties";
/// The rest of drafts 4 to 2020-12, and the annotations that OpenAPI and editors add.
const OTHERS: &str = "$anchor $comment $dynamicAnchor $dynamicRef $id $recursiveAnchor $recursiveRef $ref $schema \
    $vocabulary const contentEncoding contentMediaType default dependentRequired deprecated description enum examples \
    exclusiveMaximum exclusiveMinimum format id maxContains maxItems maxLength maxProperties maximum minContains \
    minItems minLength minProperties minimum multipleOf pattern readOnly required title type uniqueItems writeOnly \
    components discriminator example externalDocs markdownDescription nullable xml";

/// The first key of the schema, or of one inside it, that means nothing. Keys that start with `x-` are the user's own.
pub fn first_unknown(schema: &Value) -> Option<&str> {
    let is_among = |list: &str, key: &str| list.split(' ').any(|known| known == key);
    match schema {
        Value::Array(schemas) => schemas.iter().find_map(first_unknown),
        Value::Object(fields) => fields.iter().find_map(|(key, value)| match key {
            _ if is_among(APPLICATORS, key) => first_unknown(value),
            _ if is_among(MAPS, key) => value.as_object()?.values().find_map(first_unknown),
            _ if is_among(OTHERS, key) || key.starts_with("x-") => None,
            _ => Some(key.as_str()),
        }),
        _ => None,
    }
}
