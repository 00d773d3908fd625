#pragma once

extern interlock::cells::Cell cell;
extern interlock::postgres::Connection database;
extern std::int64_t id;
extern std::string path;
