// make_object is declared, to say that registered objects are left out.
#include <tfk/detail/registered.h>
