# Writes the Fortran interfaces of the functions that src/glue.h describes. Its input is their C, with every
# macro expanded but that header's marks, in one line.

function declare(parameter,    words, count, type, attributes) {
    sub(/\*/, " ", parameter)
    count = split(parameter, words, " ")
    type = words[count - 1]
    attributes = parameter ~ /const / ? ", intent(in)" : parameter ~ /OUT / ? ", intent(out)" : ", intent(inout)"
    if (parameter ~ /OPTIONAL /) attributes = attributes ", optional"
    if (parameter ~ /ASYNCHRONOUS /) attributes = attributes ", asynchronous, target"
    names = names (names == "" ? "" : ", ") words[count]
    return "    " (type in TYPES ? TYPES[type] : "type(sateen_" tolower(type) ")") attributes " :: " words[count] "\n"
}

function write_interface(kind, name, label, parameters,    list, count, i, declarations) {
    names = ""
    count = split(parameters, list, ",")
    for (i = 1; i <= count; i++) declarations = declarations declare(list[i])
    printf "  %s %s(%s) &\n      bind(c, name='%s')\n    import\n%s  end %s\n", \
        kind == "function" ? "integer(c_int) function" : kind, name, names, label, declarations, kind
}

BEGIN {
    TYPES["int"] = "integer(c_int)"
    TYPES["double"] = "real(c_double)"
    TYPES["Array"] = TYPES["Integers"] = "type(*), dimension(..)"
    TYPES["MpiHandle"] = "type(*)"
}

{
    while (match($0, /(SUBROUTINE|FUNCTION)\([a-z_]+\)\([^)]*\)/)) {
        split(substr($0, RSTART, RLENGTH), parts, /[()]+/)
        $0 = substr($0, RSTART + RLENGTH)
        if (parts[2] != "copy_last_error") print "public :: sateen_" parts[2]
        print "interface"
        write_interface(tolower(parts[1]), "sateen_" parts[2], "sateen_fortran_" parts[2], parts[3])
        print "end interface"
    }
}

END {
    print "public :: sateen_window_allocate\ninterface sateen_window_allocate"
    count = split("i8 integer(c_int8_t) i16 integer(c_int16_t) i32 integer(c_int32_t) i64 integer(c_int64_t) f32 real(c_float) " \
        "f64 real(c_double) c32 complex(c_float_complex) c64 complex(c_double_complex)", kinds, " ")
    for (i = 1; i < count; i += 2) {
        TYPES["Pointer"] = kinds[i + 1] ", pointer, dimension(..)"
        write_interface("subroutine", "allocate_" kinds[i], "sateen_fortran_allocate_" kinds[i], "const Team team, Pointer array, " \
            "const Integers shape, OUT Window window, OPTIONAL const Integers lower, OPTIONAL const int flags, OPTIONAL OUT int status")
    }
    print "end interface"
}
