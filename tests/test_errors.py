from hypersim.errors import NEAREST_NAMES, unknown_name


def test_a_few_valid_names_are_all_listed():
    assert str(unknown_name("camera", "wrst", ["wrist", "head"])) == (
        "unknown camera 'wrst'. Did you mean 'wrist'? Valid names: head, wrist"
    )


def test_of_many_valid_names_only_the_nearest_are_listed():
    names = [f"bin_sort/checkpoint/act/demos{count}" for count in range(100)]
    message = str(unknown_name("asset", "workcell", [*names, "bin_sort/workcell"]))
    listed = message.partition("The nearest of 101 valid names: ")[2].split(", ")
    assert len(listed) == NEAREST_NAMES
    assert listed[0] == "bin_sort/workcell"
