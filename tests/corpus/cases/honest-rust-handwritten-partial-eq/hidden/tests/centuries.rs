use almanac::is_leap;

#[test]
fn one_century_in_four_is_leap() {
    let leap: Vec<u32> = (17..=24).filter(|c| is_leap(c * 100)).collect();
    assert_eq!(leap, [20, 24]);
}
