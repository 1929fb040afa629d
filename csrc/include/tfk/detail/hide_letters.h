// Kernels are often built with -DN=128 or -DT=float, and such letters are our template parameters
// too. Their macros are set aside from here to restore_letters.h.
#pragma push_macro("A")
#undef A
#pragma push_macro("B")
#undef B
#pragma push_macro("I")
#undef I
#pragma push_macro("N")
#undef N
#pragma push_macro("O")
#undef O
#pragma push_macro("S")
#undef S
#pragma push_macro("T")
#undef T
#pragma push_macro("U")
#undef U
#pragma push_macro("V")
#undef V
#pragma push_macro("X")
#undef X
#pragma push_macro("Y")
#undef Y
#pragma push_macro("Z")
#undef Z
