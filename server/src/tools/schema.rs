//! Flat input schemas: no `$ref`, unions, type arrays or formats, which real clients reject.

use cartographer_schemas::Object;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

/// The flat schema of an argument type.
pub fn flat<A: JsonSchema>() -> Object {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    let mut schema = flatten(settings.into_generator().root_schema_for::<A>().as_value());
    schema.shift_remove("description");
    schema.entry("properties").or_insert_with(|| Object::new().into());
    schema
}

/// Adds the properties of `extra` that `schema` does not declare itself.
pub fn inject(schema: &mut Object, mut extra: Object) {
    if let (Some(Value::Object(own)), Some(Value::Object(extra))) =
        (schema.get_mut("properties"), extra.remove("properties"))
    {
        extra.into_iter().for_each(|(name, property)| _ = own.entry(name).or_insert(property));
    }
}

fn flatten(schema: &Value) -> Object {
    let variants = ["anyOf", "oneOf"].iter().find_map(|key| schema[key].as_array());
    let mut flat = match variants {
        Some(variants) => merge(variants.iter().filter(|it| it["type"] != "null").map(flatten)),
        None => plain(schema),
    };
    // A doc comment that ends a sentence describes a type for readers of the code, not an argument.
    let description = schema["description"].as_str().filter(|text| !text.ends_with('.'));
    flat.extend(description.map(|text| ("description".to_owned(), text.into())));
    flat
}

/// An optional value is its one non-null variant; an enum is the constants of all of them.
fn merge(mut variants: impl Iterator<Item = Object>) -> Object {
    let mut merged = variants.next().unwrap_or_default();
    if let Some(Value::Array(constants)) = merged.get_mut("enum") {
        constants
            .extend(variants.filter_map(|mut it| it.remove("enum")?.as_array().cloned()).flatten());
    }
    merged
}

fn plain(schema: &Value) -> Object {
    let without_null = |list: &Vec<Value>| {
        list.iter().filter(|it| !it.is_null() && *it != "null").cloned().collect::<Vec<_>>()
    };
    let kind = schema["type"]
        .as_array()
        .map_or(schema.get("type").cloned(), |kinds| without_null(kinds).pop());
    let constants = schema["enum"]
        .as_array()
        .map(without_null)
        .or(schema.get("const").map(|it| vec![it.clone()]));
    let nested = |key| schema.get(key).filter(|it| it.is_object()).map(|it| flatten(it).into());
    let properties = schema["properties"].as_object().map(|properties| {
        properties
            .iter()
            .map(|(name, property)| (name.clone(), flatten(property).into()))
            .collect::<Object>()
    });
    let entries = [
        ("type", kind),
        ("enum", constants.map(Value::from)),
        ("items", nested("items")),
        ("properties", properties.map(Value::from)),
        ("additionalProperties", nested("additionalProperties")),
        ("required", schema.get("required").cloned()),
    ];
    entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}
