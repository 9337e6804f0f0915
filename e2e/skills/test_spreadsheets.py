"""Edits a workbook that XlsxWriter made, and reads the result back with openpyxl or as XML."""

import unittest
from datetime import date, datetime
from io import BytesIO

import openpyxl
import xlsxwriter

from ooxml.package import Package, add
from ooxml.xlsx import Book, Formula, RefusedError
from ooxml.xlsx.areas import Shift
from ooxml.xlsx.formulas import copied, shifted, stored_form
from ooxml.xlsx.qualifying import write_qualified_copy
from support import FileTest, png

SALES = 'xl/worksheets/sheet1.xml'
SUMMARY = 'xl/worksheets/sheet2.xml'
STOCK = 'xl/worksheets/sheet3.xml'
PIVOT = '<pivotTableDefinition><location ref="E1:F3"/></pivotTableDefinition>'
SOURCE = '<worksheetSource sheet="Sales" ref="A1:B4"/>'
CACHE = f'<pivotCacheDefinition><cacheSource>{SOURCE}</cacheSource></pivotCacheDefinition>'


def add_sales(book):
    sheet = book.add_worksheet('Sales')
    for row, values in enumerate([['Item', 'Units'], ['Tea', 3], ['Jam', 4], ['Secret', 5]]):
        sheet.write_row(row, 0, values, book.add_format({'italic': True}))
    sheet.write_formula('B5', '=SUM(B2:B4)', None, 12)
    sheet.embed_image('D3', 'cell.png', {'image_data': png(1)})
    sheet.insert_image('F3', 'over.png', {'image_data': png(2)})
    sheet.write_comment('A3', 'Strawberry')
    sheet.merge_range('A7:C7', 'Notes')
    sheet.data_validation('B2:B4', {'validate': 'integer', 'criteria': '>', 'value': 0})
    sheet.conditional_format('B2:B4', {'type': 'data_bar', 'data_bar_2010': True})
    sheet.add_sparkline('C5', {'range': 'Sales!B2:B4'})
    chart = book.add_chart({'type': 'bar'})
    chart.add_series({'values': '=Sales!$B$2:$B$4'})
    sheet.insert_chart('H3', chart)
    book.define_name('Units', '=Sales!$B$2:$B$4')


def make_workbook(path):
    with xlsxwriter.Workbook(path) as book:
        add_sales(book)
        summary = book.add_worksheet('Summary')
        summary.write_formula('A1', '=Sales!B5*2', None, 24)
        summary.write_formula('A2', '=1+1', None, 2)
        summary.write_formula('A3', '=Sales!B3', None, 4)
        columns = [
            {'header': 'Item'},
            {'header': 'Count', 'total_function': 'sum'},
            {'header': 'Twice', 'formula': '=Stock[[#This Row],[Count]]*2'},
        ]
        table = {'name': 'Stock', 'data': [['Tea', 1], ['Jam', 2]], 'columns': columns, 'total_row': True}
        book.add_worksheet('Store').add_table('A1:C4', table)
        book.add_vba_project(BytesIO(b'macros'), is_stream=True)
    # XlsxWriter makes no pivot tables.
    package = Package(path)
    package.create('xl/cache.xml', CACHE.encode(), 'application/xml', 'urn:test/pivotCacheDefinition')
    package.write('xl/pivot.xml', PIVOT.encode())
    link = '<Relationships><Relationship Id="r" Type="urn:test/pivotTable" Target="../pivot.xml"/></Relationships>'
    package.write('xl/worksheets/_rels/sheet2.xml.rels', link.encode())
    package.save()


class WorkbookTest(FileTest):
    def setUp(self):
        self.use('book.xlsm', make_workbook)
        self.book = Book(self.path)
        self.sales = self.book['Sales']

    def saved(self, sheet, *, values=False):
        self.book.save()
        # Reading only the cells, openpyxl passes over the made-up pivot table.
        return openpyxl.load_workbook(BytesIO(self.path.read_bytes()), read_only=True, data_only=values)[sheet]

    def cells(self, *args):
        return self.run_script('spreadsheets/cells.py', *args)


class Keeping(WorkbookTest):
    def test_one_cell_changes_one_part_and_nothing_else_in_it(self):
        before = self.xml(SALES)
        self.assertEqual(self.cells('set', 'Sales', 'C2', '-1.5').returncode, 0)
        self.assertEqual(self.changed_parts(), [SALES])
        after = self.xml(SALES)
        self.assertIn('<c r="C2"><v>-1.5</v></c>', after)
        self.assertEqual(after.partition('<row r="3"')[2], before.partition('<row r="3"')[2])

    def test_reading_leaves_the_file_as_it_is(self):
        self.assertEqual(self.sales.rows('A2:B3'), [['Tea', 3], ['Jam', 4]])
        self.book.save()
        self.assertIn('B5 =SUM(B2:B4) [12]', self.cells('show').stdout)
        self.assertEqual(self.path.read_bytes(), self.original)

    def test_only_the_results_that_depend_on_an_edit_are_forgotten(self):
        self.sales['B2'] = 30
        notes = ' '.join(self.book.save())
        self.assertEqual([row[0] for row in self.saved('Summary', values=True).values], [None, 2, 4])
        self.assertIn('Run recalculate.py', notes)
        self.assertIn('A pivot table reads cells that changed', notes)

    def test_removed_text_does_not_stay_in_the_file(self):
        self.sales.clear('A2:A4')
        self.book.save()
        self.assertNotIn('Secret', self.xml('xl/sharedStrings.xml'))
        self.assertEqual(self.saved('Store')['A2'].value, 'Tea')

    def test_a_format_changes_only_what_it_names(self):
        self.sales.format('B2', bold=True, number_format='0.0')
        sheet = self.saved('Sales')
        self.assertEqual((sheet['B2'].font.b, sheet['B2'].font.i, sheet['B2'].number_format), (True, True, '0.0'))
        self.assertFalse(sheet['B3'].font.b)

    def test_only_the_copy_for_libreoffice_names_the_table_in_a_total(self):
        write_qualified_copy(self.path, self.path.with_name('copy.xlsm'))
        self.assertEqual(Book(self.path)['Store'].formula('B4'), '=SUBTOTAL(109,[Count])')
        copy = Book(self.path.with_name('copy.xlsm'))['Store']
        self.assertEqual(copy.formula('B4'), '=SUBTOTAL(109,Stock[Count])')
        self.assertEqual(copy.formula('C2'), '=Stock[[#This Row],[Count]]*2')


class Values(WorkbookTest):
    def test_typed_values(self):
        typed = {'007': '007', '2025-03-31': datetime(2025, 3, 31), 'TRUE': True, "'12": '12', '=B2*2': '=B2*2'}
        typed |= {' <東> ': ' <東> ', '1234567890123456789': '1234567890123456789'}
        pairs = [text for row, value in enumerate(typed, 10) for text in (f'A{row}', value)]
        self.assertEqual(self.cells('set', 'Sales', *pairs).returncode, 0)
        self.assertEqual([row[0].value for row in self.saved('Sales')['A10:A16']], list(typed.values()))

    def test_dates_count_from_1904_where_the_workbook_does(self):
        def make(path):
            xlsxwriter.Workbook(path, {'date_1904': True}).close()

        self.use('old.xlsx', make)
        self.book = Book(self.path)
        self.book['Sheet1']['A1'] = date(2025, 3, 31)
        self.assertEqual(self.saved('Sheet1')['A1'].value, datetime(2025, 3, 31))


class Moving(WorkbookTest):
    def test_everything_follows_inserted_rows(self):
        self.sales.insert_rows(3, 2)
        self.assertEqual(self.saved('Sales')['B7'].value, '=SUM(B2:B6)')
        expected = {
            SALES: [
                '<mergeCell ref="A9:C9"',
                'sqref="B2:B6"',
                'Sales!B2:B6',
                '<xm:sqref>C7<',
                '<c r="D5" t="e" vm="1"',
            ],
            SUMMARY: ['Sales!B7*2'],
            'xl/workbook.xml': ['Sales!$B$2:$B$6'],
            'xl/charts/chart1.xml': ['Sales!$B$2:$B$6'],
            'xl/comments1.xml': ['ref="A5"'],
            'xl/drawings/vmlDrawing1.vml': ['<x:Row>4</x:Row>'],
            'xl/drawings/drawing1.xml': ['<xdr:row>4</xdr:row>'],
            'xl/cache.xml': ['ref="A1:B6"'],
        }
        for part, texts in expected.items():
            for text in texts:
                self.assertIn(text, self.xml(part))
        self.assertEqual(self.changed_parts(), sorted(expected))

    def test_ranges_follow_a_deleted_row_and_an_inserted_column(self):
        self.sales.delete_rows(2)
        self.sales.insert_columns('A')
        sheet = self.saved('Sales')
        self.assertEqual([sheet[cell].value for cell in ('B2', 'C4')], ['Jam', '=SUM(C2:C3)'])

    def test_a_table_grows_above_its_totals(self):
        store = self.book['Store']
        self.assertEqual(store.append_rows([['Oil', 7]]), 'A4:C4')
        self.assertEqual(store.add_column('Half', Formula('=[@Count]/2')), 'D1:D5')
        row = [cell.value for cell in self.saved('Store')[4]]
        self.assertEqual(row, ['Oil', 7, '=Stock[[#This Row],[Count]]*2', '=Stock[[#This Row],[Count]]/2'])
        self.assertRegex(self.xml('xl/tables/table1.xml'), 'ref="A1:D5".*autoFilter ref="A1:D4".*name="Half"')

    def test_a_new_header_renames_the_column_in_formulas(self):
        self.book['Summary']['A5'] = Formula('=SUM(Stock[Count])')
        self.book['Store']['B1'] = 'Pieces'
        self.assertEqual(self.saved('Summary')['A5'].value, '=SUM(Stock[Pieces])')
        self.assertNotIn('[Count]', self.xml(STOCK) + self.xml('xl/tables/table1.xml'))

    def test_sheets_are_added_and_renamed(self):
        self.book.rename_sheet('Sales', "Bob's sales")
        self.book.add_sheet('New')['A1'] = 1
        self.assertEqual(self.saved('Summary')['A1'].value, "='Bob''s sales'!B5*2")
        self.assertEqual(self.saved('New')['A1'].value, 1)
        self.assertIn("'Bob''s sales'!$B$2", self.xml('xl/charts/chart1.xml'))


class Refusing(WorkbookTest):
    def test_edits_that_would_damage_something(self):
        edits = {
            'holds a picture': lambda: self.sales.fill('D3', 1),
            'hidden in the merged cells': lambda: self.sales.fill('B7', 1),
            'part of the pivot table': lambda: self.book['Summary'].clear('E2'),
            'used by Summary!A3': lambda: self.sales.delete_rows(3),
            'must keep its header': lambda: self.book['Store'].delete_rows(1),
            'not well formed': lambda: self.sales.fill('C2', Formula('=SUM(B2;B3')),
            'sheet that does not exist': lambda: self.sales.fill('C2', Formula('=Nowhere!A1')),
            'cannot hold nan': lambda: self.sales.fill('C2', float('nan')),
            'not a cell or a range': lambda: self.sales.fill('2C', 1),
        }
        for message, edit in edits.items():
            with self.subTest(message), self.assertRaisesRegex(RefusedError, message):
                edit()
        self.book.save()
        self.assertEqual(self.path.read_bytes(), self.original)

    def test_an_edit_that_stopped_halfway_is_not_saved(self):
        with self.assertRaisesRegex(RefusedError, 'holds a picture'):
            self.sales.fill('D1:D4', 0)
        with self.assertRaisesRegex(RefusedError, 'stopped halfway'):
            self.book.save()

    def test_one_bad_cell_stops_the_whole_command(self):
        self.assert_refused(self.cells('set', 'Sales', 'C2', '1', 'D3', '2'), 'holds a picture')

    def test_a_file_that_is_no_workbook(self):
        self.use('text.xlsx', lambda path: path.write_text('a,b'))
        self.assert_refused(self.cells('set', 'Sales', 'A1', '1'), 'damaged, protected by a password')

    def test_a_signed_workbook(self):
        def make(path):
            make_workbook(path)
            package = Package(path)
            package.write('origin.sigs', b'')
            add(package.xml('_rels/.rels'), 'Relationship', Id='s', Type='urn:test/origin', Target='origin.sigs')
            package.save(path.with_name('signed.xlsm'))
            path.with_name('signed.xlsm').replace(path)

        self.use('book.xlsm', make)
        self.assert_refused(self.cells('set', 'Sales', 'C2', '1'), 'digital signature')


class Formulas(unittest.TestCase):
    def test_copying_moves_only_relative_references(self):
        formula = """LOG10(A1)+$B2+C$3&"A1"+'Q1 A1'!D4+T[A1]+SUM(E:E)"""
        self.assertEqual(copied(formula, 1, 1), """LOG10(B2)+$B3+D$3&"A1"+'Q1 A1'!E5+T[A1]+SUM(F:F)""")

    def test_deleting_rows_shrinks_or_ends_a_reference(self):
        shift = Shift(of_rows=True, at=3, by=-2)
        moved = [shifted(reference, shift) for reference in ('A2', 'A3', '$A$5', 'A1:B4', 'A4:B9', 'A:A')]
        self.assertEqual(moved, ['A2', None, '$A$3', 'A1:B2', 'A3:B7', 'A:A'])

    def test_newer_functions_get_their_prefix(self):
        self.assertEqual(stored_form(Formula('=IFNA(SUM(A1),"IFS(")'), [], None), '_xlfn.IFNA(SUM(A1),"IFS(")')
