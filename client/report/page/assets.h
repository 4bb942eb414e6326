// This folder's page.html, page.css and script/*.js, which mk/page.mk builds in.
#pragma once

extern const unsigned char page_html[], page_css[], page_js[];
