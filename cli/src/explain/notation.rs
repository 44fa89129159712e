//! Reads a layout as people write it, such as `vector(3, 2, -2)` or `indexed(1, 2; 8, 0)`.

use sateen_datatype::{Layout, Order, Primitive};

use crate::report::Fallible;

/// Every constructor's form. Semicolons part lists.
pub const FORMS: &[&str] = &[
    "contiguous(COUNT)",
    "vector(COUNT, BLOCK, STRIDE)",
    "vector_bytes(COUNT, BLOCK, STRIDE)",
    "indexed(BLOCK, ...; DISPLACEMENT, ...)",
    "indexed_bytes(BLOCK, ...; DISPLACEMENT, ...)",
    "indexed_block(BLOCK; DISPLACEMENT, ...)",
    "indexed_block_bytes(BLOCK; DISPLACEMENT, ...)",
    "strided(BLOCK; COUNT, ...; STRIDE, ...)",
    "strided_bytes(BLOCK; COUNT, ...; STRIDE, ...)",
    "subarray(SIZE, ...; SUBSIZE, ...; START, ...[; c or fortran])",
];

/// The layout of `primitive` that `text` describes.
pub fn parse(text: &str, primitive: Primitive) -> Fallible<Layout> {
    let text = text.trim().to_lowercase();
    let (name, rest) = text.split_once('(').unwrap_or((&text, ""));
    let form = form_of(name)?;
    let Some(arguments) = rest.strip_suffix(')') else {
        return Err(format!("the numbers go in parentheses: write '{form}'").into());
    };
    match build(name_in(form), &split_lists(arguments), primitive)? {
        Some(layout) => Ok(layout),
        None => Err(format!("({arguments}) does not fit the form {form}").into()),
    }
}

fn name_in(form: &str) -> &str {
    form.split('(').next().unwrap_or(form)
}

/// Underscores, hyphens and spaces in a name are all optional. MPI's `hvector` is `vector_bytes`.
fn form_of(name: &str) -> Fallible<&'static str> {
    let letters = |name: &str| name.replace(['_', '-', ' '], "");
    let wanted = match letters(name).strip_prefix('h') {
        Some(rest) => format!("{rest}bytes"),
        None => letters(name),
    };
    let found = FORMS.iter().copied().find(|form| letters(name_in(form)) == wanted);
    found.ok_or_else(|| {
        format!("there is no layout {:?}; use one of\n  {}", name.trim(), FORMS.join("\n  ")).into()
    })
}

/// Lists end at semicolons. Where they are written in brackets, the commas between them do too.
fn split_lists(arguments: &str) -> Vec<&str> {
    let (bracketed, mut inside) = (arguments.contains('['), false);
    let ends_list = |letter| {
        inside = letter == '[' || inside && letter != ']';
        letter == ';' || letter == ',' && bracketed && !inside
    };
    fn bare(list: &str) -> &str {
        let inner = list.strip_prefix('[').and_then(|list| list.strip_suffix(']'));
        inner.unwrap_or(list).trim()
    }
    arguments.split(ends_list).map(str::trim).map(bare).collect()
}

/// `None` if the lists do not have the constructor's form.
fn build(name: &str, lists: &[&str], primitive: Primitive) -> Fallible<Option<Layout>> {
    let (name, in_bytes) = name.strip_suffix("_bytes").map_or((name, false), |name| (name, true));
    let single = |list: &str| !list.contains(',');
    let layout = match (name, lists) {
        ("contiguous", [elements]) if single(elements) => {
            Layout::contiguous(primitive, count(elements)?)
        }
        ("vector", _) => {
            let numbers: Vec<_> = lists.iter().flat_map(|list| list.split(',')).collect();
            let [blocks, block, stride] = numbers[..] else { return Ok(None) };
            let vector = if in_bytes { Layout::vector_bytes } else { Layout::vector };
            vector(primitive, count(blocks)?, count(block)?, integer(stride)?)
        }
        ("indexed", [blocks, displacements]) => {
            let indexed = if in_bytes { Layout::indexed_bytes } else { Layout::indexed };
            indexed(primitive, &each(blocks, count)?, &each(displacements, integer)?)
        }
        ("indexed_block", [block, displacements]) if single(block) => {
            let indexed =
                if in_bytes { Layout::indexed_block_bytes } else { Layout::indexed_block };
            indexed(primitive, count(block)?, &each(displacements, integer)?)
        }
        ("strided", [block, counts, strides]) if single(block) => {
            let strided = if in_bytes { Layout::strided_bytes } else { Layout::strided };
            strided(primitive, count(block)?, &each(counts, count)?, &each(strides, integer)?)
        }
        ("subarray", [sizes, subsizes, starts, order @ ..]) => {
            let order = match order {
                [] | ["c"] => Order::C,
                ["f" | "fortran"] => Order::Fortran,
                _ => return Ok(None),
            };
            let [sizes, subsizes, starts] = [sizes, subsizes, starts].map(|list| each(list, count));
            Layout::subarray(primitive, &sizes?, &subsizes?, &starts?, order)
        }
        _ => return Ok(None),
    };
    Ok(Some(layout?))
}

fn each<T>(list: &str, read: fn(&str) -> Fallible<T>) -> Fallible<Vec<T>> {
    list.split_terminator(',').map(read).collect()
}

fn count(text: &str) -> Fallible<usize> {
    let negative = |_| format!("a count or a length cannot be negative, as {} is", text.trim());
    Ok(usize::try_from(integer(text)?).map_err(negative)?)
}

/// A whole number: `-900`, `1_000_000`, `10^9` or `3e8`.
fn integer(text: &str) -> Fallible<i64> {
    let text = text.trim();
    if text.is_empty() {
        return Err("a number is missing".into());
    }
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (factor, base, exponent) = match (digits.split_once('^'), digits.split_once('e')) {
        (Some((base, exponent)), _) => ("1", base, exponent),
        (_, Some((factor, exponent))) => (factor, "10", exponent),
        _ => (digits, "1", "1"),
    };
    let read = |part: &str| part.trim().replace('_', "").parse::<u128>().ok();
    let (Some(factor), Some(base), Some(exponent)) = (read(factor), read(base), read(exponent))
    else {
        return Err(format!("{text:?} is not a whole number such as -8, 10^9 or 3e8").into());
    };
    let value = || {
        let magnitude = base.checked_pow(exponent.try_into().ok()?)?.checked_mul(factor)?;
        i64::try_from(sign * i128::try_from(magnitude).ok()?).ok()
    };
    value().ok_or_else(|| format!("{text} would overflow 63 bits; use a smaller number").into())
}
