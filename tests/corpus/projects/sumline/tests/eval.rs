use sumline::{eval, Error};

#[test]
fn products_bind_tighter() {
    assert_eq!(eval("2 + 3 * 4"), Ok(14));
}

#[test]
fn brackets_come_first() {
    assert_eq!(eval("(2 + 3) * 4"), Ok(20));
}

#[test]
fn subtraction_groups_from_the_left() {
    assert_eq!(eval("100 - 30 - 5"), Ok(65));
}

#[test]
fn division_drops_the_remainder() {
    assert_eq!(eval("7 / 2"), Ok(3));
    assert_eq!(eval("-7 / 2"), Ok(-3));
}

#[test]
fn absolute_value() {
    assert_eq!(eval("abs(3 - 10)"), Ok(7));
}

#[test]
fn bad_input_is_reported() {
    assert_eq!(eval("1 / 0"), Err(Error::DivideByZero));
    assert_eq!(eval("(1 + 2"), Err(Error::Syntax));
    assert_eq!(eval("1 2"), Err(Error::Syntax));
    assert_eq!(eval("9223372036854775807 + 1"), Err(Error::Overflow));
}
