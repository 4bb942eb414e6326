// The class library uses this private header of ICU's, which Debian does not install.
#pragma once

#include <unicode/strenum.h>
#include <unicode/uenum.h>

U_NAMESPACE_BEGIN
// ICU has a class of that name too.
#define UStringEnumeration AdoptedEnumeration

struct AdoptedEnumeration : StringEnumeration {
    LocalUEnumerationPointer items;

    explicit AdoptedEnumeration(UEnumeration *adopted) : items(adopted)
    {
    }
    int32_t count(UErrorCode &status) const override
    {
        return uenum_count(items.getAlias(), &status);
    }
    void reset(UErrorCode &status) override
    {
        uenum_reset(items.getAlias(), &status);
    }

    const UnicodeString *snext(UErrorCode &status) override
    {
        int32_t length;
        const UChar *text = uenum_unext(items.getAlias(), &length, &status);
        return text ? &unistr.setTo(text, length) : nullptr;
    }
};
U_NAMESPACE_END
